// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What an interrupt leaves to process context. The worker is prompt, and never
 * waits for a profiled task or a grace period. The sweeper may wait.
 */
#include "events/event_control.h"

static struct workqueue_struct *queue, *teardown_queue;

struct teardown {
	struct work_struct work;
	struct mm_struct *mm;
};

static void work(struct work_struct *item)
{
	struct ehprof_capture *capture =
		container_of(item, struct ehprof_capture, worker);

	if (test_and_clear_bit(EHPROF_JOB_UNPIN, &capture->jobs))
		ehprof_spill_unpin(capture);
	if (test_and_clear_bit(EHPROF_JOB_LATE, &capture->jobs))
		ehprof_late_report(capture);
	if (test_and_clear_bit(EHPROF_JOB_FILES, &capture->jobs))
		ehprof_files_settle(capture);
	if (test_and_clear_bit(EHPROF_JOB_WAKE, &capture->jobs))
		wake_up_interruptible(&capture->readers);
}

static void sweep(struct work_struct *item)
{
	struct ehprof_capture *capture = container_of(
		to_delayed_work(item), struct ehprof_capture, sweeper);

	ehprof_dso_table_reap(capture);
	if (ehprof_files_expire(capture))
		ehprof_sweeper_ask(capture, HZ);
}

void ehprof_worker_ask(struct ehprof_capture *capture, enum ehprof_job job)
{
	if (!test_and_set_bit(job, &capture->jobs))
		queue_work(queue, &capture->worker);
}

void ehprof_sweeper_ask(struct ehprof_capture *capture, unsigned long delay)
{
	if (delay)
		queue_delayed_work(queue, &capture->sweeper, delay);
	else
		mod_delayed_work(queue, &capture->sweeper, 0);
}

static void tear_down(struct work_struct *item)
{
	struct teardown *teardown = container_of(item, struct teardown, work);

	mmput(teardown->mm);
	kfree(teardown);
}

/* mmput_async() does the same, but few kernels export it. */
void ehprof_mmput(struct mm_struct *mm)
{
	struct teardown *teardown;

	if (atomic_add_unless(&mm->mm_users, -1, 1))
		return;
	teardown = kmalloc(sizeof(*teardown), GFP_NOWAIT | __GFP_NOWARN);
	if (!teardown) {
		mmput(mm);
		return;
	}
	teardown->mm = mm;
	INIT_WORK(&teardown->work, tear_down);
	queue_work(teardown_queue, &teardown->work);
}

void ehprof_worker_init(struct ehprof_capture *capture)
{
	INIT_WORK(&capture->worker, work);
	INIT_DELAYED_WORK(&capture->sweeper, sweep);
}

/* In this order, since the worker can ask for the sweeper but not the reverse. */
void ehprof_worker_stop(struct ehprof_capture *capture)
{
	cancel_work_sync(&capture->worker);
	cancel_delayed_work_sync(&capture->sweeper);
}

int ehprof_workers_init(void)
{
	queue = alloc_workqueue("ehprof", WQ_HIGHPRI | WQ_FREEZABLE | WQ_PERCPU,
				0);
	if (!queue)
		return -ENOMEM;
	teardown_queue = alloc_workqueue("ehprof_mm", WQ_UNBOUND, 0);
	if (teardown_queue)
		return 0;
	destroy_workqueue(queue);
	return -ENOMEM;
}

void ehprof_workers_exit(void)
{
	destroy_workqueue(queue);
	destroy_workqueue(teardown_queue);
}
