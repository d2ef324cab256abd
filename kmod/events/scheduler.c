// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The events that come from the scheduler. Its tracepoints, which run under its locks,
 * only note when a task blocks and pick among the waits that end. The sample is taken
 * from an irq_work.
 *
 * Off-CPU time goes to the task that waited, with the stacks that it slept with.
 * Time waited for a lock in user space goes to the task that wakes one of its waiters:
 * all that they have waited since the last such wake, as it held them up meanwhile.
 *
 * Where an irq_work waits for the tick, a timer runs it. No timer is due at once,
 * so the tracepoint waits for it, and it fires as the scheduler enables interrupts.
 */
#include "events/event_ops.h"

#include <linux/delay.h>
#include <linux/futex.h>

#include "arch/arch.h"
#include "compat/tracepoints.h"
#include "sample/record_builder.h"

#define SET_BITS 11
#define WAYS 8
#define SET_OF(waits, tid) (&(waits)->sets[hash_32(tid, SET_BITS)])
/* A wait of 2^16 ns times the sampling factor is always sampled. */
#define CERTAIN_SHIFT 16
#define MAX_TIMER_US 200
/* Old kernels leave a timer that is already due for a soft interrupt. */
#define TIMER_NS (HAVE_HRTIMER_HARD ? 0 : 10000)
#define WAITER_OF(waits, task) (&(waits)->waiters[(task)->pid % 3072U])
#define BUCKET_OF(waits, waiter) \
	(&(waits)->buckets[hash_long((waiter)->address, 8)])
/* A wake takes the time of so many other waiters. The rest keep theirs until later. */
#define MAX_OTHERS 128
#define LOCK_PI2 13
/* musl's condition variables wait as a mutex does, but this near the stack pointer. */
#define NEAR_BYTES 512

struct wait_event {
	struct ehprof_cpu_state cpu;
	struct hrtimer timer;
	unsigned int timer_us; /* until it fires; 0 if it is not needed */
};

/*
 * A place is claimed by cmpxchg, and freed by that task's next switch. Whoever counts
 * a part of a wait exchanges its time, so that no part is counted twice.
 */
struct wait_set {
	u32 tid[WAYS];
	atomic64_t since_ns[WAYS]; /* from the start; odd once a part is taken */
};

/* From @tid on, it is set when its task blocks, and fixed until that wakes. */
struct waiter {
	struct hlist_node link; /* in the bucket of @address, unless @tid is 0 */
	s64 since_ns;
	u32 tid, value;
	const struct mm_struct *mm; /* for comparison only */
	unsigned long address;
	bool is_near, is_timed;
};

struct waits {
	union {
		struct wait_set sets[1 << SET_BITS]; /* for off-CPU time */
		struct waiter waiters[3072]; /* for locks */
	};
	/* Guards @buckets and @waiters. It is a leaf, under the scheduler's locks. */
	raw_spinlock_t lock;
	struct hlist_head buckets[1 << 8];
	s64 start_ns, min_ns;
	struct ehprof_cpu_array *cpus;
	const struct ehprof_config *config;
	struct ehprof_hook on_switch, on_wake;
};

static enum hrtimer_restart run_irq_work(struct hrtimer *timer)
{
	if (hardirq_count())
		irq_work_run();
	return HRTIMER_NORESTART;
}

/*
 * Interrupts are off. The scheduler starts its own timers under the runqueue lock,
 * but on old kernels that can wake ksoftirqd, unless soft interrupts are off too.
 */
static void start_timer(struct wait_event *own)
{
	if (!HAVE_HRTIMER_HARD)
		local_bh_disable();
	hrtimer_start(&own->timer, ns_to_ktime(TIMER_NS),
		      HRTIMER_MODE_REL_PINNED_HARD);
	if (!HAVE_HRTIMER_HARD)
		_local_bh_enable();
}

/* One in N short waits is taken and stands for N, so counts and sums are unbiased. */
static void consider(struct ehprof_cpu_state *cpu, struct task_struct *task,
		     u64 waited_ns, unsigned long lock)
{
	struct wait_event *own = container_of(cpu, struct wait_event, cpu);
	u64 certain_ns = (u64)cpu->throttle.factor << CERTAIN_SHIFT;
	unsigned int shift = 0;

	while (waited_ns << shift < certain_ns && shift < 31)
		shift++;
	if (!waited_ns ||
	    ehprof_throttle_random(&cpu->throttle) & ((1U << shift) - 1))
		return;
	cpu->throttle.taken++;
	ehprof_sample_after_wait(cpu, task, waited_ns << shift, waited_ns,
				 lock);
	if (own->timer_us) {
		u64 start_ns = ehprof_now_ns();

		start_timer(own);
		udelay(own->timer_us);
		ehprof_throttle_charge_worker(start_ns);
	}
}

/* NULL unless this CPU is sampled: it can have a state only for crashes. */
static struct ehprof_cpu_state *sampled_cpu(struct waits *waits)
{
	struct ehprof_cpu_state *cpu =
		ehprof_cpu_array_get(waits->cpus, smp_processor_id());

	ehprof_assert(irqs_disabled());
	return cpu && READ_ONCE(cpu->enabled) ? cpu : NULL;
}

/* Kernel threads wait for work all the time, which tells nobody much. */
static bool watches(struct ehprof_cpu_state *cpu, struct task_struct *task)
{
	bool is_watched;

	rcu_read_lock();
	is_watched = cpu && task->pid &&
		     !(task->flags & (PF_KTHREAD | PF_EXITING)) &&
		     ehprof_task_filter_matches(cpu->shared.filter, task);
	rcu_read_unlock();
	return is_watched;
}

static void drop(struct ehprof_cpu_state *cpu, enum ehprof_drop cause,
		 u64 waited_ns)
{
	cpu->throttle.taken++;
	ehprof_count_drop(cpu, cause, waited_ns);
}

/* Gives WAYS if @tid has no place. */
static unsigned int find_way(const struct wait_set *set, u32 tid)
{
	unsigned int way = 0;

	while (way < WAYS && READ_ONCE(set->tid[way]) != tid)
		way++;
	return way;
}

static bool note_block(struct waits *waits, u32 tid, u64 since_ns)
{
	struct wait_set *set = SET_OF(waits, tid);
	unsigned int way;

	for (way = 0; way < WAYS; way++) {
		if (!READ_ONCE(set->tid[way]) &&
		    !cmpxchg(&set->tid[way], 0, tid)) {
			atomic64_set(&set->since_ns[way], since_ns & ~1ULL);
			return true;
		}
	}
	return false;
}

/* Takes what @tid has waited. Gives 0 if that is too little, or it was not seen to block. */
static u64 take(struct waits *waits, u32 tid, bool ends)
{
	struct wait_set *set = SET_OF(waits, tid);
	unsigned int way = tid ? find_way(set, tid) : WAYS;
	s64 now_ns, since_ns, waited_ns = 0;

	if (way == WAYS)
		return 0;
	now_ns = ehprof_now_ns() - waits->start_ns;
	since_ns = atomic64_read(&set->since_ns[way]);
	if (since_ns & 1 || now_ns - since_ns >= waits->min_ns)
		waited_ns =
			now_ns - atomic64_xchg(&set->since_ns[way], now_ns | 1);
	if (ends)
		/* The time is taken before another task can claim the place. */
		smp_store_release(&set->tid[way], 0);
	return max_t(s64, waited_ns, 0);
}

static int take_wait(void *data, struct ehprof_wait *request)
{
	struct waits *waits = data;
	struct task_struct *task;

	if (request->flags & ~EHPROF_WAIT_ADOPT ||
	    !READ_ONCE(waits->on_switch.point))
		return -EINVAL;
	request->wait_ns = 0;
	rcu_read_lock();
	task = pid_task(find_vpid(request->tid), PIDTYPE_PID);
	if (task && !(request->flags & EHPROF_WAIT_ADOPT))
		request->wait_ns = take(waits, task->pid, false);
	else if (task && ehprof_has_user_stack(task) &&
		 !task_is_running(task) &&
		 find_way(SET_OF(waits, task->pid), task->pid) == WAYS)
		note_block(waits, task->pid, 0);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

static void switched(void *data, EHPROF_SWITCH_ARGS)
{
	struct waits *waits = data;
	struct ehprof_cpu_state *cpu = sampled_cpu(waits);
	u64 waited_ns = take(waits, next->pid, true);

	/* A task can be adopted just as it wakes, and then has a place that is stale. */
	take(waits, prev->pid, true);
	if (EHPROF_SWITCH_BLOCKED && watches(cpu, prev) &&
	    !note_block(waits, prev->pid, ehprof_now_ns() - waits->start_ns))
		drop(cpu, EHPROF_DROP_WAIT_TABLE_FULL, 0);
	if (cpu && waited_ns)
		consider(cpu, next, waited_ns, 0);
}

/* A lock that has waiters is 2 or 3, or has a high bit beside a count or its holder. */
static bool waits_for_lock(const struct ehprof_config *config,
			   struct waiter *out)
{
	const struct ehprof_futex_call *call;
	struct ehprof_regs regs;
	u32 command;

	if (!ehprof_arch_user_regs(current, task_pt_regs(current), &regs))
		return false;
	call = &config->futex_calls[regs.isa];
#define REG(name) regs.reg[call->name % EHPROF_NR_REGS]
	if (REG(number_reg) != call->number &&
	    REG(number_reg) != call->number_time64)
		return false;
	command = REG(operation) & FUTEX_CMD_MASK;
	out->address = REG(address);
	out->value = REG(value);
	out->is_timed = REG(timeout);
	/* Old x86 entry code leaves a stale stack pointer in pt_regs. */
	if (!EHPROF_USER_REGS_KEEP)
		ehprof_arch_user_regs(current, NULL, &regs);
	out->is_near = out->address - regs.reg[ehprof_isa_info(regs.isa)->sp] <
		       NEAR_BYTES;
	if (command == FUTEX_LOCK_PI || command == LOCK_PI2)
		out->value = ~1U;
	else if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return false;
	/* A bare top bit is a semaphore's. */
	return out->address && (out->value >> 1 == 1 ||
				(out->value >> 30 && out->value != 1U << 31));
}

/* Gives all ones, which no released lock has, if the word cannot be read. */
static u32 word_at(const struct waiter *waiter, int offset)
{
	unsigned long address = waiter->address + offset;
	bool found = !(address & 3) && address < TASK_SIZE;
	u32 word;

	pagefault_disable();
	/* ARM can wake a task as it unmaps high memory, and a wake is under way. */
	if (IS_ENABLED(CONFIG_ARM) && IS_ENABLED(CONFIG_HIGHMEM))
		found = found && waiter->mm == current->mm &&
			!ehprof_load(word, address);
	else
		found = found && ehprof_user_page_read(address, &word, 4);
	pagefault_enable();
	return found ? word : ~0U;
}

/* A released lock's word has fallen, where a barrier's or a condition's has risen. */
static bool is_unlocking(const struct waiter *waiter)
{
	u32 word = word_at(waiter, 0);

	if (current->flags & PF_EXITING ||
	    (waiter->is_near && word_at(waiter, -4) == 1))
		return false;
	/* musl waits for -1 in a rwlock, and in a semaphore, which has this flag. */
	if (waiter->value == ~0U)
		return !word && word_at(waiter, 8) != FUTEX_PRIVATE_FLAG;
	return word <= waiter->value;
}

static void note_waiter(struct waits *waits, struct ehprof_cpu_state *cpu)
{
	struct waiter *place = WAITER_OF(waits, current);
	struct waiter fresh = { .mm = current->mm };

	if (!waits_for_lock(waits->config, &fresh))
		return;
	fresh.since_ns = ehprof_now_ns();
	raw_spin_lock(&waits->lock);
	if (place->tid) {
		drop(cpu, EHPROF_DROP_WAIT_TABLE_FULL, 0);
	} else {
		*place = fresh;
		hlist_add_head(&place->link, BUCKET_OF(waits, place));
		/* Pairs with waking(), which can run as the task blocks. */
		smp_store_release(&place->tid, current->pid);
	}
	raw_spin_unlock(&waits->lock);
}

/* Frees the place of @task, and takes its time and that of @others on its lock. */
static u64 leave(struct waits *waits, struct task_struct *task, int others)
{
	struct waiter *each, *place = WAITER_OF(waits, task);
	s64 now_ns = ehprof_now_ns(), sum_ns = 0;

	raw_spin_lock(&waits->lock);
	if (place->tid == task->pid) {
		sum_ns = now_ns - place->since_ns;
		hlist_del(&place->link);
		WRITE_ONCE(place->tid, 0);
		hlist_for_each_entry(each, BUCKET_OF(waits, place), link) {
			if (!others--)
				break;
			if (each->mm == place->mm &&
			    each->address == place->address) {
				sum_ns += now_ns - each->since_ns;
				each->since_ns = now_ns;
			}
		}
	}
	raw_spin_unlock(&waits->lock);
	ehprof_throttle_charge_worker(now_ns);
	return max_t(s64, sum_ns, 0);
}

/* Under the pi_lock or the runqueue lock of a @task that waits, so it cannot run. */
static void waking(void *data, struct task_struct *task)
{
	struct waiter *place = WAITER_OF((struct waits *)data, task);
	struct ehprof_cpu_state *cpu;
	unsigned long address;

	/* Pairs with note_waiter(). */
	if (!task->pid || smp_load_acquire(&place->tid) != task->pid ||
	    in_interrupt() || !ehprof_has_user_stack(current) ||
	    signal_pending(task))
		return;
	cpu = sampled_cpu(data);
	address = place->address;
	/* Whoever thaws a task that was frozen in its wait holds no lock. */
	if (cpu && is_unlocking(place) &&
	    (!HAVE_SCHED_WAKING ||
	     ehprof_task_state(task) & TASK_INTERRUPTIBLE))
		consider(cpu, current, leave(data, task, MAX_OTHERS), address);
	else
		leave(data, task, 0);
}

static void switched_for_locks(void *data, EHPROF_SWITCH_ARGS)
{
	struct waits *waits = data;
	struct ehprof_cpu_state *cpu = sampled_cpu(waits);
	struct waiter *place = WAITER_OF(waits, next);

	if (next->pid && READ_ONCE(place->tid) == next->pid) {
		/* Old kernels can report a wake on another CPU than the waker's. */
		bool is_lost = cpu && !place->is_timed && !place->is_near &&
			       !signal_pending(next);
		u64 waited_ns = leave(waits, next, 0);

		if (is_lost)
			drop(cpu, EHPROF_DROP_TASK_CHANGED, waited_ns);
	}
	if (EHPROF_SWITCH_BLOCKED &&
	    ehprof_task_state(prev) & TASK_INTERRUPTIBLE &&
	    ehprof_has_user_stack(prev) && watches(cpu, prev))
		note_waiter(waits, cpu);
}

/* The time measured includes the interrupt's own, which gives it a margin. */
static int enable_cpu(struct ehprof_cpu_state *cpu,
		      const struct ehprof_config *config)
{
	struct wait_event *own = container_of(cpu, struct wait_event, cpu);
	unsigned int tries, in_time = 0;
	ktime_t started;

	if (ehprof_arch_irq_work_is_prompt() || own->timer_us)
		return 0;
	hrtimer_setup(&own->timer, run_irq_work, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_HARD);
	/* A timer that waits for the tick cannot be in time twice in a row. */
	for (tries = 0; tries < 16 && in_time < 2; tries++) {
		local_irq_disable();
		start_timer(own);
		started = ktime_get();
		local_irq_enable();
		while (hrtimer_active(&own->timer) &&
		       ktime_us_delta(ktime_get(), started) < MAX_TIMER_US)
			cpu_relax();
		in_time = hrtimer_cancel(&own->timer) ? 0 : in_time + 1;
	}
	if (in_time < 2)
		return -EOPNOTSUPP;
	own->timer_us = min_t(s64, ktime_us_delta(ktime_get(), started) + 1,
			      MAX_TIMER_US);
	return 0;
}

static int start(void *data, struct ehprof_cpu_array *cpus,
		 const struct ehprof_config *config)
{
	struct waits *waits = memset(data, 0, sizeof(*waits));

	raw_spin_lock_init(&waits->lock);
	waits->cpus = cpus;
	waits->config = config;
	waits->start_ns = ehprof_now_ns();
	waits->min_ns = (s64)config->min_wait_us * NSEC_PER_USEC;
	waits->on_switch =
		(struct ehprof_hook){ "sched_switch", switched, waits };
	if (config->event == EHPROF_EVENT_OFF_CPU)
		return ehprof_hook(&waits->on_switch);
	waits->on_switch.probe = switched_for_locks;
	waits->on_wake = (struct ehprof_hook){ HAVE_SCHED_WAKING ?
						       "sched_waking" :
						       "sched_wakeup",
					       waking, waits };
	return ehprof_hook(&waits->on_wake) ?: ehprof_hook(&waits->on_switch);
}

static void stop(void *data, struct ehprof_cpu_array *cpus)
{
	struct ehprof_cpu_state *cpu;
	unsigned int number;

	ehprof_unhook(&((struct waits *)data)->on_wake);
	ehprof_unhook(&((struct waits *)data)->on_switch);
	ehprof_for_each_cpu(cpu, number, cpus)
		if (((struct wait_event *)cpu)->timer_us)
			hrtimer_cancel(&((struct wait_event *)cpu)->timer);
}

static bool available(void)
{
	return ehprof_arch_irq_work_is_prompt() ||
	       (IS_ENABLED(CONFIG_HIGH_RES_TIMERS) && EHPROF_HAS_KERNEL_STACKS);
}

const struct ehprof_event_ops ehprof_scheduler_ops = {
	.available = available,
	.rate_limited = true,
	.cpu_size = sizeof(struct wait_event),
	.data_size = sizeof(struct waits),
	.enable_cpu = enable_cpu,
	.start = start,
	.stop = stop,
	.take_wait = take_wait,
};
