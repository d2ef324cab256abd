// SPDX-License-Identifier: GPL-2.0-or-later
/* The work queues, which all captures share. */
#include "core/deferred_work.h"

static struct workqueue_struct *queue, *teardown_queue;

struct teardown {
	struct work_struct work;
	struct mm_struct *mm;
};

void ehprof_deferred_work_ask(struct ehprof_deferred_work *work,
			      enum ehprof_job job)
{
	ehprof_assert(!in_nmi());
	if (!test_and_set_bit(job, &work->jobs))
		queue_work(queue, &work->worker);
}

void ehprof_deferred_work_sweep(struct ehprof_deferred_work *work,
				unsigned long delay)
{
	if (delay)
		queue_delayed_work(queue, &work->sweeper, delay);
	else
		mod_delayed_work(queue, &work->sweeper, 0);
}

static void tear_down(struct work_struct *item)
{
	struct teardown *teardown = container_of(item, struct teardown, work);

	mmput(teardown->mm);
	kfree(teardown);
}

/* mmput_async() does the same, but few kernels export it. */
void ehprof_deferred_work_mmput(struct mm_struct *mm)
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

int ehprof_deferred_work_load(void)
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

void ehprof_deferred_work_unload(void)
{
	destroy_workqueue(queue);
	/* An mmput() can outlast its capture. This waits for it. */
	destroy_workqueue(teardown_queue);
}
