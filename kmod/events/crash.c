// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes the stack of a thread that is about to die of a fault or an abort.
 *
 * Without tracepoints, the only call that a signal makes is to the waiters of
 * signalfd. So each process gets one such waiter, as epoll would add: at exec, or
 * within a second of a fork. It sees the signals that a thread brings on itself.
 */
#include "events/event_control.h"

#include <linux/binfmts.h>
#include <linux/jhash.h>
#include <linux/module.h>

/* Processes of one name get this many reports at once, and then one a second. */
#define BURST 10
/* The name of this type has varied. */
#define signal_info typeof(((struct sigqueue *)0)->info)

static DEFINE_MUTEX(watch_lock);
static LIST_HEAD(watches);

/* Only the task itself changes its sighand. */
#define own_sighand() rcu_dereference_protected(current->sighand, true)

static bool is_fatal_fault(int signal)
{
	return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
		signal == SIGFPE || signal == SIGABRT || signal == SIGTRAP ||
		signal == SIGSYS) &&
	       own_sighand()->action[signal - 1].sa.sa_handler == SIG_DFL &&
	       !(current->signal->flags & SIGNAL_UNKILLABLE);
}

/* Any user can choose names, so each has a few buckets, and root has its own. */
static bool admit(struct ehprof_crash_watch *watch)
{
	const char *name = current->group_leader->comm;
	u32 hash = jhash(name, strnlen(name, TASK_COMM_LEN), 0);
	u32 uid = __kuid_val(current_uid());
	unsigned long *due = uid ? &watch->user_due[uid % 32][hash % 4] :
				   &watch->root_due[hash % 128];
	unsigned long now = jiffies, ahead = READ_ONCE(*due) - now;

	/* A time that has passed lies further ahead than any that is set here. */
	if (ahead > BURST * HZ || !READ_ONCE(*due))
		ahead = 0;
	if (ahead > (BURST - 1) * HZ)
		return false;
	WRITE_ONCE(*due, now + ahead + HZ);
	return true;
}

/*
 * The current task gets @info. Its siglock is held, and no scheduler's lock. @regs
 * is NULL unless it is about to return to them.
 */
static void __maybe_unused consider(const signal_info *info,
				    struct pt_regs *regs)
{
	struct ehprof_crash crash = { info->si_signo, info->si_code };
	struct ehprof_crash_watch *watch;
	struct ehprof_cpu_state *cpu;
	unsigned long flags;

	if (!is_fatal_fault(crash.signal))
		return;
	if (crash.code > 0 && crash.code != SI_KERNEL)
		crash.address = (unsigned long)info->si_addr;
	local_irq_save(flags);
	rcu_read_lock();
	list_for_each_entry_rcu(watch, &watches, link) {
		cpu = ehprof_cpu_array_get(watch->cpus, smp_processor_id());
		if (!ehprof_task_filter_matches(watch->cpus->shared.filter,
						current))
			continue;
		/* A CPU that came online since the last START has no ring. */
		if (cpu && admit(watch)) {
			crash.skipped = atomic_xchg(&watch->skipped, 0);
			ehprof_sample_crash(cpu, regs, &crash);
		} else {
			atomic_inc(&watch->skipped);
		}
	}
	rcu_read_unlock();
	local_irq_restore(flags);
}

#ifdef CONFIG_TRACEPOINTS
#include "compat/tracepoints.h"

static void delivered(void *data, int signal, signal_info *info,
		      struct k_sigaction *action)
{
	/* A SIGKILL can come with no @info. */
	if (signal != SIGKILL)
		consider(info, task_pt_regs(current));
}

static int set_hook(bool on)
{
	static struct ehprof_hook hook = { "signal_deliver", delivered };

	if (on)
		return ehprof_hook(&hook);
	ehprof_unhook(&hook);
	return 0;
}
#elif defined(CONFIG_SIGNALFD)
static bool hooked;
static atomic_t nr_waiters;

/*
 * A waiter pins the module. Its wait queue's lock is held here, with preemption off
 * or under RCU, so the module's code stays until that is dropped.
 */
static void remove_waiter(wait_queue_entry_t *waiter)
{
	struct sighand_struct *hand = waiter->private;

	__remove_wait_queue(&hand->signalfd_wqh, waiter);
	kfree(waiter);
	atomic_dec(&nr_waiters);
	module_put(THIS_MODULE);
}

/*
 * A signal that is being sent is last in its queue, and not yet in the queue's set.
 * signalfd() wakes its waiters too, without the siglock, so the entry may be gone.
 */
static void look_at(struct sigpending *pending, bool may_be_blocked)
{
	struct list_head *last = READ_ONCE(pending->list.prev);
	struct sigqueue sent;
	int signal;

	if (last == &pending->list ||
	    copy_from_kernel_nofault(&sent,
				     list_entry(last, struct sigqueue, list),
				     sizeof(sent)))
		return;
	signal = sent.info.si_signo;
	if (signal > 0 && signal < SIGRTMIN &&
	    !sigismember(&pending->signal, signal) &&
	    (may_be_blocked || !sigismember(&current->blocked, signal)))
		consider(&sent.info, NULL);
}

static int woken(wait_queue_entry_t *waiter, unsigned int mode, int sync,
		 void *key)
{
	if ((unsigned long)key & (__force unsigned long)POLLFREE) {
		remove_waiter(waiter);
		return 0;
	}
	/*
	 * A debugger may cancel the signal. While x86 emulates a vsyscall, a fault
	 * in reading the stack would send another one, and take the siglock twice.
	 * And old x86 kernels keep a breakpoint's registers on another stack.
	 */
	if (waiter->private != own_sighand() || in_interrupt() ||
	    current->ptrace || !object_is_on_stack(&mode) ||
	    (IS_ENABLED(CONFIG_X86_64) && KSTK_EIP(current) >= TASK_SIZE))
		return 0;
	/* raise() blocks its signal for a moment, as does a handler. */
	look_at(&current->pending, true);
	look_at(&current->signal->shared_pending, false);
	return 0;
}

/* Adds or removes the waiter of @task, as @hooked says. Under RCU. */
static void update(struct task_struct *task)
{
	/* It can be freed and used again meanwhile, but keeps its type and its locks. */
	struct sighand_struct *hand = rcu_dereference(task->sighand);
	wait_queue_entry_t *each, *waiter = NULL;

	if (!hand)
		return;
	spin_lock_irq(&hand->siglock);
	spin_lock(&hand->signalfd_wqh.lock);
	ehprof_for_each_waiter(each, &hand->signalfd_wqh)
		if (each->func == woken)
			waiter = each;
	if (waiter && !READ_ONCE(hooked)) {
		remove_waiter(waiter);
	} else if (!waiter && READ_ONCE(hooked) &&
		   hand == rcu_access_pointer(task->sighand)) {
		/* The task still uses @hand, so POLLFREE is yet to come. */
		waiter = kzalloc(sizeof(*waiter), GFP_NOWAIT | __GFP_NOWARN);
		if (waiter) {
			__module_get(THIS_MODULE);
			atomic_inc(&nr_waiters);
			*waiter = (wait_queue_entry_t){ 0, hand, woken };
			__add_wait_queue(&hand->signalfd_wqh, waiter);
		}
	}
	spin_unlock(&hand->signalfd_wqh.lock);
	spin_unlock_irq(&hand->siglock);
}

static void update_all(struct work_struct *work)
{
	struct task_struct *task;

	rcu_read_lock();
	for_each_process(task)
		update(task);
	rcu_read_unlock();
	/* A walk can miss a process whose leader an exec is replacing. */
	if (READ_ONCE(hooked) || atomic_read(&nr_waiters))
		queue_delayed_work(system_freezable_wq, to_delayed_work(work),
				   HZ);
}

static DECLARE_DEFERRABLE_WORK(scan, update_all);

/* A binary format that loads nothing is told of each exec. */
static int notice_exec(struct linux_binprm *program)
{
	rcu_read_lock();
	if (READ_ONCE(hooked))
		update(current);
	rcu_read_unlock();
	return -ENOEXEC;
}

static struct linux_binfmt format = { .module = THIS_MODULE,
				      .load_binary = notice_exec };

static int set_hook(bool on)
{
	/* It stays until the module goes, since an exec may be about to follow its link. */
	if (!format.lh.next)
		insert_binfmt(&format);
	WRITE_ONCE(hooked, on);
	cancel_delayed_work_sync(&scan);
	update_all(&scan.work);
	return 0;
}
#else
#define set_hook(on) ({ -EOPNOTSUPP; })
#endif

int ehprof_crash_watch(struct ehprof_crash_watch *watch,
		       struct ehprof_cpu_array *cpus)
{
	int err;

	mutex_lock(&watch_lock);
	err = list_empty(&watches) ? set_hook(true) : 0;
	if (!err) {
		watch->cpus = cpus;
		list_add_rcu(&watch->link, &watches);
	}
	mutex_unlock(&watch_lock);
	return err;
}

void ehprof_crash_unwatch(struct ehprof_crash_watch *watch)
{
	if (!watch->cpus)
		return;
	mutex_lock(&watch_lock);
	list_del_rcu(&watch->link);
	if (list_empty(&watches))
		set_hook(false);
	mutex_unlock(&watch_lock);
	synchronize_rcu();
}

void ehprof_crash_unload(void)
{
#if !defined(CONFIG_TRACEPOINTS) && defined(CONFIG_SIGNALFD)
	cancel_delayed_work_sync(&scan);
	if (format.lh.next)
		unregister_binfmt(&format);
#endif
}
