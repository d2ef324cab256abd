// SPDX-License-Identifier: GPL-2.0-or-later
/* A condition variable whose signal never blocks. */
#include "util/condition.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/memory.h"

/* musl's toolchains can come without the kernel's headers. */
#define FUTEX_WAKE_PRIVATE 129
#define FUTEX_WAIT_BITSET_PRIVATE 137

static void wake(struct condition *self, int count)
{
	if (!self->nr_waiters)
		return;
	self->nr_signals++;
	syscall(SYS_futex, &self->nr_signals, FUTEX_WAKE_PRIVATE, count);
}

void condition_signal(struct condition *self)
{
	wake(self, 1);
}

void condition_broadcast(struct condition *self)
{
	wake(self, INT_MAX);
}

bool condition_wait_until(struct condition *self, pthread_mutex_t *mutex,
			  uint64_t deadline_ns)
{
	/* The call takes longs, whatever the C library's time_t is. */
	const long deadline[] = { (long)MIN(deadline_ns / NS_PER_SECOND,
					    INT_MAX),
				  (long)(deadline_ns % NS_PER_SECOND) };
	uint32_t seen = self->nr_signals;
	bool is_late;

	self->nr_waiters++;
	pthread_mutex_unlock(mutex);
	is_late = syscall(SYS_futex, &self->nr_signals,
			  FUTEX_WAIT_BITSET_PRIVATE, seen, deadline, NULL,
			  ~0U) &&
		  errno == ETIMEDOUT;
	pthread_mutex_lock(mutex);
	self->nr_waiters--;
	return !is_late;
}

void condition_wait(struct condition *self, pthread_mutex_t *mutex)
{
	condition_wait_until(self, mutex, UINT64_MAX);
}
