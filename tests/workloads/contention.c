// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One thread holds each of four locks for a while, and three others wait, and then hold
 * it for no time. More threads idle on a condition variable, a semaphore and a barrier.
 * Prints how many milliseconds were waited for each lock.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

#define WAITERS 3
#define ROUNDS 4
#define HOLD_US 60000

enum {
	GLOBAL,
	ON_HEAP,
	INHERITING,
	READ_WRITE,
	NR_LOCKS
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, inheriting_lock;
static pthread_mutex_t *mutexes[] = { &table_lock, NULL, &inheriting_lock };
static pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t round_start, round_end;
static sem_t tokens;
static int waited_ms[NR_LOCKS];

static FRAME void hold_briefly(int lock)
{
	long long start_ms = now_ms();

	if (lock == READ_WRITE)
		pthread_rwlock_rdlock(&routes_lock);
	else
		pthread_mutex_lock(mutexes[lock]);
	__atomic_add_fetch(&waited_ms[lock], (int)(now_ms() - start_ms),
			   __ATOMIC_RELAXED);
	if (lock == READ_WRITE)
		pthread_rwlock_unlock(&routes_lock);
	else
		pthread_mutex_unlock(mutexes[lock]);
	STAY();
}

static void *wait_for_locks(void *unused)
{
	for (int round = 0; round < ROUNDS * NR_LOCKS; round++) {
		pthread_barrier_wait(&round_start);
		hold_briefly(round % NR_LOCKS);
		pthread_barrier_wait(&round_end);
	}
	return unused;
}

#define HOLDER(name, take, release, lock)           \
	static FRAME void name(void)                \
	{                                           \
		take(lock);                         \
		pthread_barrier_wait(&round_start); \
		usleep(HOLD_US);                    \
		release(lock);                      \
		pthread_barrier_wait(&round_end);   \
		STAY();                             \
	}
HOLDER(hold_global, pthread_mutex_lock, pthread_mutex_unlock, mutexes[GLOBAL])
HOLDER(hold_on_heap, pthread_mutex_lock, pthread_mutex_unlock, mutexes[ON_HEAP])
HOLDER(hold_inheriting, pthread_mutex_lock, pthread_mutex_unlock,
       mutexes[INHERITING])
HOLDER(hold_to_write, pthread_rwlock_wrlock, pthread_rwlock_unlock,
       &routes_lock)

static void *idle_on_condition(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	while (!pthread_cond_wait(&has_work, &queue_lock))
		STAY();
	return unused;
}

static void *idle_on_semaphore(void *unused)
{
	while (!sem_wait(&tokens))
		STAY();
	return unused;
}

static FRAME void hand_out_work(int round)
{
	if (round % 2)
		pthread_cond_signal(&has_work);
	else
		pthread_cond_broadcast(&has_work);
	sem_post(&tokens);
	STAY();
}

int main(void)
{
	pthread_t threads[WAITERS], idler;
	pthread_mutexattr_t inherits;

	mutexes[ON_HEAP] = calloc(1, sizeof(pthread_mutex_t));
	pthread_mutexattr_init(&inherits);
	pthread_mutexattr_setprotocol(&inherits, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting_lock, &inherits);
	pthread_barrier_init(&round_start, NULL, WAITERS + 1);
	pthread_barrier_init(&round_end, NULL, WAITERS + 1);
	sem_init(&tokens, 0, 0);
	for (int i = 0; i < WAITERS; i++) {
		pthread_create(&threads[i], NULL, wait_for_locks, NULL);
		pthread_create(&idler, NULL, idle_on_condition, NULL);
	}
	pthread_create(&idler, NULL, idle_on_semaphore, NULL);
	for (int round = 0; round < ROUNDS; round++) {
		hold_global();
		hold_on_heap();
		hold_inheriting();
		hold_to_write();
		hand_out_work(round);
	}
	for (int i = 0; i < WAITERS; i++)
		pthread_join(threads[i], NULL);
	for (int lock = 0; lock < NR_LOCKS; lock++)
		printf("%d\n", waited_ms[lock]);
	return 0;
}
