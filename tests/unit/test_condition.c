// SPDX-License-Identifier: GPL-2.0-or-later
/* A signal does not wait for a waiter that gets no CPU. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct condition changed;
static sem_t is_held_up, may_go_on;
static bool is_done;

static void hold_up(int signal)
{
	sem_post(&is_held_up);
	sem_wait(&may_go_on);
}

static void *wait_until_done(void *unused)
{
	LOCKED(&lock);

	while (!is_done)
		condition_wait(&changed, &lock);
	return NULL;
}

static pthread_t start_waiter(uint32_t nr_waiters)
{
	pthread_t thread;
	LOCKED(&lock);

	assert_false(pthread_create(&thread, NULL, wait_until_done, NULL));
	while (changed.nr_waiters < nr_waiters) {
		UNLOCKED(&lock);

		usleep(1000);
	}
	return thread;
}

static void broadcast(bool ends)
{
	LOCKED(&lock);

	is_done = ends;
	condition_broadcast(&changed);
}

static void test_waiter_that_is_held_up_delays_no_other(void **state)
{
	pthread_t slow = start_waiter(1), other;

	sem_init(&is_held_up, 0, 0);
	sem_init(&may_go_on, 0, 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = hold_up }, NULL);
	pthread_kill(slow, SIGUSR1);
	sem_wait(&is_held_up);
	broadcast(false);
	other = start_waiter(2);
	broadcast(true);
	assert_false(pthread_join(other, NULL));
	assert_int_equal(changed.nr_waiters, 1);
	sem_post(&may_go_on);
	assert_false(pthread_join(slow, NULL));
}

static void test_wait_ends_at_its_deadline(void **state)
{
	uint64_t deadline_ns = clock_monotonic_ns() + 2 * NS_PER_MS;
	LOCKED(&lock);

	while (condition_wait_until(&changed, &lock, deadline_ns))
		;
	assert_true(clock_monotonic_ns() >= deadline_ns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_waiter_that_is_held_up_delays_no_other),
		cmocka_unit_test(test_wait_ends_at_its_deadline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
