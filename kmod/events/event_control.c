// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps an event enabled on each wanted CPU. A perf event stays dead after its
 * CPU has been offline, so it is made anew. That happens in a work item, since
 * making some events takes the hotplug lock.
 */
#include "events/event_control.h"

#include "compat/hotplug.h"

/* It is taken after a capture's lock, and before a DSO table's mutex. */
static DEFINE_MUTEX(event_lock);
static LIST_HEAD(running);
static DEFINE_PER_CPU(unsigned int, boots);

static const struct ehprof_event_ops *const event_ops[EHPROF_NR_EVENTS] = {
	[EHPROF_EVENT_CPU_CLOCK] = &ehprof_hrtimer_ops,
	[EHPROF_EVENT_OFF_CPU] = &ehprof_off_cpu_ops,
	[EHPROF_EVENT_PAGE_FAULTS] = &ehprof_page_fault_ops,
	[EHPROF_EVENT_CYCLES... EHPROF_EVENT_BRANCH_MISSES] = &ehprof_pmu_ops,
};

bool ehprof_event_available(enum ehprof_event event)
{
	const struct ehprof_event_ops *ops = event_ops[event];

	return ops && ops->available && ops->available();
}

int ehprof_event_control_create(struct ehprof_event_control *control)
{
	const struct ehprof_event_ops *ops = event_ops[control->config->event];
	void *data = ops->create ? ops->create(control->cpus) : NULL;

	if (IS_ERR(data))
		return PTR_ERR(data);
	control->ops = ops;
	control->data = data;
	return 0;
}

void ehprof_event_control_destroy(struct ehprof_event_control *control)
{
	if (control->data)
		control->ops->destroy(control->data);
	control->data = NULL;
}

static struct ehprof_cpu_event *event_on(struct ehprof_event_control *control,
					 unsigned int number)
{
	BUILD_BUG_ON(offsetof(struct ehprof_cpu_event, cpu));
	return (struct ehprof_cpu_event *)control->cpus->by_number[number];
}

/* Gives a CPU its state and its ring, unless it has them or is not wanted. */
static int prepare_cpu(struct ehprof_event_control *control,
		       unsigned int number)
{
	const struct ehprof_config *config = control->config;
	const struct ehprof_event_ops *ops = control->ops;
	struct ehprof_cpu_state *cpu;

	if (number >= EHPROF_MAX_CPUS ||
	    !(config->cpus[number / 8] >> number % 8 & 1) ||
	    event_on(control, number))
		return 0;
	cpu = ehprof_cpu_state_new(control->cpus, number, ops->cpu_size,
				   config->ring_bytes);
	if (IS_ERR(cpu))
		return PTR_ERR(cpu);
	ehprof_throttle_init(&cpu->throttle, config, ops->rate_limited, number);
	ehprof_sample_init(cpu);
	ehprof_cpu_array_add(control->cpus, cpu);
	return 0;
}

int ehprof_event_control_add_cpus(struct ehprof_event_control *control)
{
	unsigned int number;
	int err;

	for_each_online_cpu(number) {
		err = prepare_cpu(control, number);
		if (err)
			return err;
	}
	return 0;
}

static void disable(struct ehprof_event_control *control,
		    struct ehprof_cpu_event *event)
{
	lockdep_assert_held(&event_lock);
	if (event && event->enabled) {
		if (control->ops->disable_cpu)
			control->ops->disable_cpu(event);
		event->enabled = false;
	}
}

static int enable(struct ehprof_event_control *control, unsigned int number)
{
	unsigned int boot = READ_ONCE(per_cpu(boots, number));
	struct ehprof_cpu_event *event;
	int err;

	lockdep_assert_held(&event_lock);
	err = prepare_cpu(control, number);
	if (err)
		return err;
	event = event_on(control, number);
	if (!event || (event->enabled && event->enabled_boot == boot))
		return 0;
	disable(control, event);
	if (control->ops->enable_cpu)
		err = control->ops->enable_cpu(event, control->config);
	event->enabled = !err;
	event->enabled_boot = boot;

	/* A CPU that went away meanwhile is enabled when it returns. */
	if (!cpu_active(number) || READ_ONCE(per_cpu(boots, number)) != boot)
		return 0;
	return err;
}

static void reenable_all(struct work_struct *work)
{
	struct ehprof_event_control *control;
	unsigned int number;

	mutex_lock(&event_lock);
	list_for_each_entry(control, &running, running) {
		for_each_online_cpu(number)
			if (enable(control, number))
				WRITE_ONCE(control->cpus_failed,
					   control->cpus_failed + 1);
	}
	mutex_unlock(&event_lock);
}

static DECLARE_WORK(reenable_work, reenable_all);

static int cpu_came_online(unsigned int number)
{
	WRITE_ONCE(per_cpu(boots, number), per_cpu(boots, number) + 1);
	queue_work(system_freezable_wq, &reenable_work);
	return 0;
}

static void disable_all(struct ehprof_event_control *control)
{
	unsigned int number;

	lockdep_assert_held(&event_lock);
	/* Events may arrive on any CPU. After these two steps, none begins. */
	for (number = 0; number < nr_cpu_ids; number++)
		disable(control, event_on(control, number));
	if (control->ops->stop)
		control->ops->stop(control->data);

	/* A handler that had begun may still run, and may queue an irq_work. */
	ehprof_synchronize_handlers();
	/* Only those irq_works are left, and nothing can queue another. */
	for (number = 0; number < nr_cpu_ids; number++)
		if (event_on(control, number))
			ehprof_sample_sync(&event_on(control, number)->cpu);
}

int ehprof_event_control_start(struct ehprof_event_control *control)
{
	unsigned int number;
	int err = -EBUSY;

	mutex_lock(&event_lock);
	if (!list_empty(&control->running))
		goto unlock;
	for_each_online_cpu(number) {
		err = enable(control, number);
		if (err)
			break;
	}
	if (!err && control->ops->start)
		err = control->ops->start(control->data);
	if (err)
		disable_all(control);
	else
		list_add(&control->running, &running);
unlock:
	mutex_unlock(&event_lock);
	return err;
}

void ehprof_event_control_stop(struct ehprof_event_control *control)
{
	mutex_lock(&event_lock);
	if (!list_empty(&control->running)) {
		list_del_init(&control->running);
		disable_all(control);
	}
	mutex_unlock(&event_lock);
}

int ehprof_event_control_load(void)
{
	return ehprof_hotplug_watch(cpu_came_online);
}

void ehprof_event_control_unload(void)
{
	ehprof_hotplug_unwatch();
	/* The work may still be queued, but nothing can queue it again. */
	cancel_work_sync(&reenable_work);
}
