/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Attaches the targets' interpreters before sampling starts. */
#ifndef EHPROF_RECORDER_EARLY_ATTACH_H
#define EHPROF_RECORDER_EARLY_ATTACH_H

struct recorder;

/* It takes the recorder's lock itself, and waits a bounded time. */
void early_attach_interpreters(struct recorder *rec);

#endif
