// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps a source of events on each wanted CPU. A perf event stays dead after its
 * CPU has been offline, so it is made anew. That happens in a work item, since
 * making some events takes the hotplug lock.
 */
#include "events/event_control.h"

#include "compat/hotplug.h"

static DEFINE_MUTEX(sampler_lock);
static LIST_HEAD(running);
static DEFINE_PER_CPU(unsigned int, boots);

bool ehprof_sampler_wants(const struct ehprof_capture *capture,
			  unsigned int number)
{
	return number < EHPROF_MAX_CPUS &&
	       capture->config.cpus[number / 8] >> number % 8 & 1;
}

static void disarm(struct ehprof_cpu *cpu)
{
	if (cpu && cpu->armed) {
		ehprof_source_disarm(cpu);
		cpu->armed = false;
	}
}

static int arm(struct ehprof_capture *capture, unsigned int number)
{
	unsigned int boot = READ_ONCE(per_cpu(boots, number));
	struct ehprof_cpu *cpu;
	int err;

	lockdep_assert_held(&sampler_lock);
	if (!ehprof_sampler_wants(capture, number))
		return 0;
	err = ehprof_capture_add_cpu(capture, number);
	if (err)
		return err;
	cpu = capture->cpus[number];
	if (cpu->armed && cpu->armed_boot == boot)
		return 0;
	disarm(cpu);
	err = ehprof_source_arm(cpu);
	cpu->armed = !err;
	cpu->armed_boot = boot;

	/* A CPU that went away meanwhile is armed when it returns. */
	if (!cpu_active(number) || READ_ONCE(per_cpu(boots, number)) != boot)
		return 0;
	return err;
}

static void rearm_all(struct work_struct *work)
{
	struct ehprof_capture *capture;
	unsigned int number;

	mutex_lock(&sampler_lock);
	list_for_each_entry(capture, &running, running) {
		for_each_online_cpu(number)
			if (arm(capture, number))
				WRITE_ONCE(capture->cpus_failed,
					   capture->cpus_failed + 1);
	}
	mutex_unlock(&sampler_lock);
}

static DECLARE_WORK(rearm_work, rearm_all);

static int cpu_came_online(unsigned int number)
{
	WRITE_ONCE(per_cpu(boots, number), per_cpu(boots, number) + 1);
	queue_work(system_freezable_wq, &rearm_work);
	return 0;
}

static void disarm_all(struct ehprof_capture *capture)
{
	unsigned int number;

	for (number = 0; number < nr_cpu_ids; number++)
		disarm(capture->cpus[number]);
	ehprof_waits_stop(capture);

	ehprof_synchronize_handlers();
	for (number = 0; number < nr_cpu_ids; number++)
		if (capture->cpus[number])
			ehprof_handoff_sync(capture->cpus[number]);
}

int ehprof_sampler_start(struct ehprof_capture *capture)
{
	unsigned int number;
	int err = -EBUSY;

	mutex_lock(&sampler_lock);
	if (!list_empty(&capture->running))
		goto unlock;
	for_each_online_cpu(number) {
		err = arm(capture, number);
		if (err)
			break;
	}
	if (!err && capture->waits)
		err = ehprof_waits_start(capture);
	if (err)
		disarm_all(capture);
	else
		list_add(&capture->running, &running);
unlock:
	mutex_unlock(&sampler_lock);
	return err;
}

void ehprof_sampler_stop(struct ehprof_capture *capture)
{
	mutex_lock(&sampler_lock);
	if (!list_empty(&capture->running)) {
		list_del_init(&capture->running);
		disarm_all(capture);
	}
	mutex_unlock(&sampler_lock);
}

int ehprof_sampler_init(void)
{
	return ehprof_hotplug_watch(cpu_came_online);
}

void ehprof_sampler_exit(void)
{
	ehprof_hotplug_unwatch();
	cancel_work_sync(&rearm_work);
}
