/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The scheduler reports a wait when it ends. This adds those that began before
 * sampling did, and those that have not ended. For other events it does nothing.
 */
#ifndef EHPROF_RECORDER_THREADS_OPEN_WAITS_H
#define EHPROF_RECORDER_THREADS_OPEN_WAITS_H

#include "recorder/recorder_state.h"

/* Without the recorder's lock, just before sampling starts. */
void open_waits_list(struct recorder *rec, thread_list *out);
/* With it, just after. */
void open_waits_adopt(struct recorder *rec, const thread_list *threads);

/*
 * Takes from the backend what each thread has waited so far, with its stack. That is
 * quick, as it waits for no unwinding. The caller must not hold the lock.
 */
void open_waits_take(struct recorder *rec);
/* Gives what was taken to every interval. It needs the lock, and lets go of it. */
void open_waits_count(struct recorder *rec);
void open_waits_free(struct recorder *rec);

#endif
