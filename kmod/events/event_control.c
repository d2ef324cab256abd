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
#if defined(CONFIG_TRACEPOINTS) && defined(CONFIG_IRQ_WORK)
	[EHPROF_EVENT_OFF_CPU] = &ehprof_scheduler_ops,
	[EHPROF_EVENT_MUTEX] = &ehprof_scheduler_ops,
#endif
#ifdef CONFIG_PERF_EVENTS
	[EHPROF_EVENT_PAGE_FAULTS] = &ehprof_page_fault_ops,
	[EHPROF_EVENT_CYCLES... EHPROF_EVENT_BRANCH_MISSES] = &ehprof_pmu_ops,
#endif
};

bool ehprof_event_available(enum ehprof_event event)
{
	const struct ehprof_event_ops *ops = event_ops[event];

	return ops && (!ops->available || ops->available());
}

static bool is_sampled(const struct ehprof_config *config, unsigned int number)
{
	return number < EHPROF_MAX_CPUS &&
	       config->cpus[number / 8] >> number % 8 & 1;
}

/* Gives a CPU its state and its ring, unless it has them or is not wanted. */
static int prepare_cpu(struct ehprof_event_control *control,
		       unsigned int number)
{
	const struct ehprof_config *config = control->config;

	if (control->cpus->by_number[number] ||
	    !(is_sampled(config, number) ||
	      config->flags & EHPROF_CONFIG_CRASHES))
		return 0;
	return ehprof_cpu_array_add(control->cpus, number,
				    control->ops->cpu_size, config,
				    control->ops->rate_limited);
}

int ehprof_event_control_create(struct ehprof_event_control *control)
{
	unsigned int number;
	int err = 0;

	control->ops = event_ops[control->config->event];
	if (control->ops->data_size)
		control->data = ehprof_mem_alloc(control->cpus->shared.mem,
						 control->ops->data_size);
	if (IS_ERR(control->data))
		return PTR_ERR(control->data);
	for_each_online_cpu(number)
		err = err ?: prepare_cpu(control, number);
	return err;
}

void ehprof_event_control_destroy(struct ehprof_event_control *control)
{
	if (control->data)
		ehprof_mem_free(control->cpus->shared.mem, control->data,
				control->ops->data_size);
	control->data = NULL;
}

static void disable(struct ehprof_event_control *control,
		    struct ehprof_cpu_state *cpu)
{
	lockdep_assert_held(&event_lock);
	if (cpu->enabled && control->ops->disable_cpu)
		control->ops->disable_cpu(cpu);
	cpu->enabled = false;
}

static int enable(struct ehprof_event_control *control, unsigned int number)
{
	unsigned int boot = READ_ONCE(per_cpu(boots, number));
	struct ehprof_cpu_state *cpu;
	int err;

	lockdep_assert_held(&event_lock);
	err = prepare_cpu(control, number);
	if (err)
		return err;
	cpu = control->cpus->by_number[number];
	if (!is_sampled(control->config, number) ||
	    (cpu->enabled && cpu->enabled_boot == boot))
		return 0;
	disable(control, cpu);
	if (control->ops->enable_cpu)
		err = control->ops->enable_cpu(cpu, control->config);
	cpu->enabled = !err;
	cpu->enabled_boot = boot;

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

static int ehprof_cpu_came_online(unsigned int number)
{
	WRITE_ONCE(per_cpu(boots, number), per_cpu(boots, number) + 1);
	queue_work(system_freezable_wq, &reenable_work);
	return 0;
}

static void disable_all(struct ehprof_event_control *control)
{
	struct ehprof_cpu_state *cpu;
	unsigned int number;

	lockdep_assert_held(&event_lock);
	/* Events may arrive on any CPU. After these two steps, none begins. */
	ehprof_for_each_cpu(cpu, number, control->cpus)
		disable(control, cpu);
	if (control->ops->stop)
		control->ops->stop(control->data, control->cpus);

	/* A handler that had begun may still run, and may queue an irq_work. */
	ehprof_synchronize_handlers();
	/* Only those irq_works are left, and nothing can queue another. */
	ehprof_for_each_cpu(cpu, number, control->cpus)
		if (IS_ENABLED(CONFIG_IRQ_WORK))
			irq_work_sync(&cpu->deferred.work);
}

int ehprof_event_control_start(struct ehprof_event_control *control)
{
	unsigned int number;
	int err = 0;

	/* The capture's lock keeps this from changing. */
	if (!list_empty(&control->running))
		return -EBUSY;
	mutex_lock(&event_lock);
	for_each_online_cpu(number)
		err = err ?: enable(control, number);
	if (!err && control->ops->start)
		err = control->ops->start(control->data, control->cpus,
					  control->config);
	if (err)
		disable_all(control);
	else
		list_add(&control->running, &running);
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
	return ehprof_hotplug_watch();
}

void ehprof_event_control_unload(void)
{
	ehprof_hotplug_unwatch();
	/* The work may still be queued, but nothing can queue it again. */
	cancel_work_sync(&reenable_work);
}
