// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What an interrupt leaves to process context. The worker is prompt, and never
 * waits for a profiled task or a grace period. The sweeper may wait.
 */
#include "capture.h"

static struct workqueue_struct *queue;

static void work(struct work_struct *item)
{
	struct ehprof_capture *cap =
		container_of(item, struct ehprof_capture, worker);

	if (test_and_clear_bit(EHPROF_JOB_LATE, &cap->jobs))
		ehprof_late_report(cap);
	if (test_and_clear_bit(EHPROF_JOB_FILES, &cap->jobs))
		ehprof_files_settle(cap);
	if (test_and_clear_bit(EHPROF_JOB_WAKE, &cap->jobs))
		wake_up_interruptible(&cap->readers);
}

static void sweep(struct work_struct *item)
{
	struct ehprof_capture *cap = container_of(
		to_delayed_work(item), struct ehprof_capture, sweeper);

	ehprof_objects_reap(cap);
	if (ehprof_files_expire(cap))
		ehprof_sweeper_ask(cap, HZ);
}

void ehprof_worker_ask(struct ehprof_capture *cap, enum ehprof_job job)
{
	if (!test_and_set_bit(job, &cap->jobs))
		queue_work(queue, &cap->worker);
}

void ehprof_sweeper_ask(struct ehprof_capture *cap, unsigned long delay)
{
	if (delay)
		queue_delayed_work(queue, &cap->sweeper, delay);
	else
		mod_delayed_work(queue, &cap->sweeper, 0);
}

void ehprof_worker_init(struct ehprof_capture *cap)
{
	INIT_WORK(&cap->worker, work);
	INIT_DELAYED_WORK(&cap->sweeper, sweep);
}

/* In this order, since the worker can ask for the sweeper but not the reverse. */
void ehprof_worker_stop(struct ehprof_capture *cap)
{
	cancel_work_sync(&cap->worker);
	cancel_delayed_work_sync(&cap->sweeper);
}

int ehprof_workers_init(void)
{
	queue = alloc_workqueue("ehprof", WQ_HIGHPRI | WQ_FREEZABLE | WQ_PERCPU,
				0);
	return queue ? 0 : -ENOMEM;
}

void ehprof_workers_exit(void)
{
	destroy_workqueue(queue);
}
