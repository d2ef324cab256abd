/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Background threads, and locks that are released with their scope. */
#ifndef EHPROF_UTIL_THREAD_H
#define EHPROF_UTIL_THREAD_H

#include <pthread.h>

#include "util/condition.h"
#include "util/error.h"

/* The thread blocks every signal, and has the same stack under every libc. */
struct error *thread_start(pthread_t *thread, const char *name,
			   void *(*run)(void *), void *context);

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void mutex_release_at(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds @mutex until the end of the block. */
#define LOCKED(mutex)             \
	CLEANUP(mutex_release_at) \
	__attribute__((unused)) pthread_mutex_t *held_ = mutex_acquire(mutex)

static inline pthread_mutex_t *mutex_release(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	return mutex;
}

static inline void mutex_acquire_at(pthread_mutex_t **mutex)
{
	pthread_mutex_lock(*mutex);
}

/* Lets go of @mutex until the end of the block. */
#define UNLOCKED(mutex)           \
	CLEANUP(mutex_acquire_at) \
	__attribute__((unused)) pthread_mutex_t *freed_ = mutex_release(mutex)

#endif
