/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets the drain thread run ahead of busy threads, within a small share of a CPU. */
#ifndef EHPROF_RECORDER_DRAIN_PRIORITY_H
#define EHPROF_RECORDER_DRAIN_PRIORITY_H

#include <pthread.h>

#define DRAIN_PRIORITY_LOAN_GAP_MS 16

/* Raises the process's limits, so that the rest needs no capability. */
void drain_priority_allow(void);
/* A thread that holds @lock gets the drain thread's priority while that waits. */
void drain_priority_init_lock(pthread_mutex_t *lock);
/* For the drain thread, each time before it sleeps. */
void drain_priority_raise(void);
/* Gives the priority up, or sleeps, if the share is spent. Does nothing on other threads. */
void drain_priority_check(void);
/*
 * For the drain thread, at least once in each gap while it waits for @threads. If
 * they have hardly run since the last call, they get a few milliseconds first.
 * @lock is the one that they share with it, and must not be held.
 */
void drain_priority_lend(pthread_mutex_t *lock, const pthread_t *threads,
			 size_t count);

#endif
