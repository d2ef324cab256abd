/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets the drain thread run ahead of a crowd, within a small share of a CPU. */
#ifndef EHPROF_CAPTURE_DRAIN_PRIORITY_H
#define EHPROF_CAPTURE_DRAIN_PRIORITY_H

/* Raises the process's limits, so that the rest needs no capability. */
void drain_priority_allow(void);
/* For the drain thread, each time before it sleeps. */
void drain_priority_raise(void);
/* Gives the priority up if the share is spent. Does nothing on other threads. */
void drain_priority_check(void);

#endif
