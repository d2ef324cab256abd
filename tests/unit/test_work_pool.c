// SPDX-License-Identifier: GPL-2.0-or-later
/* The order in which a pool runs work, and what it does when work hangs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "util/clock.h"
#include "util/work_pool.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)

struct task {
	struct work work;
	uint64_t due_ns;
	bool hangs;
	unsigned int turn; /* from 1, once it has run */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct condition changed;
static unsigned int nr_turns;

static uint64_t due_ns(const struct work *work)
{
	return container_of(work, struct task, work)->due_ns;
}

static void run(struct work_pool *pool, struct work *work)
{
	struct task *task = container_of(work, struct task, work);

	task->turn = ++nr_turns;
	condition_broadcast(&changed);
	while (task->hangs)
		condition_wait(&changed, &lock);
}

static void open_pool(struct work_pool *pool, const struct work_pool_ops *ops)
{
	nr_turns = 0;
	work_pool_init(pool, ops, &lock);
}

static void wait_for_turns(unsigned int count)
{
	uint64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;

	while (nr_turns < count)
		assert_true(condition_wait_until(&changed, &lock, deadline_ns));
}

static void let_go(struct task *task)
{
	task->hangs = false;
	condition_broadcast(&changed);
}

static void test_earliest_work_goes_first_and_then_the_oldest(void **state)
{
	const struct work_pool_ops ops = { "test", 1, .due_ns = due_ns,
					   .run = run };
	struct task tasks[] = { { .due_ns = 1 },
				{ .due_ns = 1 },
				{ .due_ns = 0 } };
	struct work_pool pool = { 0 };
	LOCKED(&lock);

	open_pool(&pool, &ops);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		work_pool_queue(&pool, &tasks[i].work);
	wait_for_turns(3);
	assert_true(work_pool_close(&pool, PATIENCE_NS));
	assert_int_equal(tasks[2].turn, 1);
	assert_int_equal(tasks[0].turn, 2);
	assert_int_equal(tasks[1].turn, 3);
}

static void test_work_that_hangs_does_not_hold_up_the_rest(void **state)
{
	const struct work_pool_ops ops = { "test", 2, .due_ns = due_ns,
					   .run = run };
	struct task stuck = { .hangs = true }, other = { 0 };
	struct work_pool pool = { 0 };
	LOCKED(&lock);

	open_pool(&pool, &ops);
	work_pool_queue(&pool, &stuck.work);
	work_pool_queue(&pool, &other.work);
	wait_for_turns(2);
	assert_true(stuck.work.running);
	let_go(&stuck);
	assert_true(work_pool_close(&pool, PATIENCE_NS));
}

static void test_no_thread_is_added_before_its_time(void **state)
{
	const struct work_pool_ops ops = { "test", 2, PATIENCE_NS,
					   .due_ns = due_ns, .run = run };
	struct task stuck = { .hangs = true }, other = { 0 };
	struct work_pool pool = { 0 };
	LOCKED(&lock);

	open_pool(&pool, &ops);
	work_pool_queue(&pool, &stuck.work);
	wait_for_turns(1);
	work_pool_queue(&pool, &other.work);
	assert_int_equal(pool.nr_threads, 1);
	let_go(&stuck);
	wait_for_turns(2);
	assert_true(work_pool_close(&pool, PATIENCE_NS));
}

/* All of it is static, since the pool is never freed. */
static void test_closing_gives_up_on_work_that_hangs(void **state)
{
	static const struct work_pool_ops ops = { "test", 1, .due_ns = due_ns,
						  .run = run };
	static struct task stuck = { .hangs = true };
	static struct work_pool pool;
	LOCKED(&lock);

	open_pool(&pool, &ops);
	work_pool_queue(&pool, &stuck.work);
	wait_for_turns(1);
	assert_false(work_pool_close(&pool, NS_PER_MS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_earliest_work_goes_first_and_then_the_oldest),
		cmocka_unit_test(
			test_work_that_hangs_does_not_hold_up_the_rest),
		cmocka_unit_test(test_no_thread_is_added_before_its_time),
		cmocka_unit_test(test_closing_gives_up_on_work_that_hangs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
