/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A condition variable whose signal never blocks. That of glibc 2.25 to 2.40 waits
 * until the threads that it woke before have run. On a busy machine that takes
 * seconds, in which the rings overflow.
 */
#ifndef EHPROF_UTIL_CONDITION_H
#define EHPROF_UTIL_CONDITION_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero at first. Each call needs the mutex that the waiters give. */
struct condition {
	uint32_t nr_signals, nr_waiters;
};

void condition_signal(struct condition *self);
void condition_broadcast(struct condition *self);
/* Both can return early. The first gives false once the monotonic @deadline_ns is past. */
bool condition_wait_until(struct condition *self, pthread_mutex_t *mutex,
			  uint64_t deadline_ns);
void condition_wait(struct condition *self, pthread_mutex_t *mutex);

#endif
