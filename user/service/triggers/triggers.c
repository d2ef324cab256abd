// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each trigger has a pause of its own after a snapshot, so a crash loop hides no OOM
 * kill. While the trouble goes on, that pause doubles, which spares flash.
 */
#include "service/triggers/triggers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "service/config/config.h"
#include "service/spool/file_queue.h"
#include "service/triggers/machine_load.h"
#include "service/triggers/oom_kills.h"
#include "service/triggers/snapshot_files.h"
#include "service/triggers/stuck_tasks.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"
#include "util/thread.h"

#define MAX_DOUBLINGS 6
#define OOM_COUNT_NS (10 * NS_PER_SECOND)
#define LOOKS_PER_DURATION 5
#define MAX_LOOK_NS (60 * NS_PER_SECOND)

struct trigger_state {
	uint64_t look_ns; /* when it is next looked at */
	uint64_t allowed_ns; /* when its pause ends */
	unsigned int doublings;
	/* For a limit: since when it has been passed, or 0, and whether that was saved. */
	uint64_t above_ns;
	bool is_reported;
};

struct triggers {
	const struct config *config;
	struct collector *collector;
	struct status *status;
	char *folder;
	int wake_fd;
	pthread_t thread;
	bool started;

	/* Only the thread uses these. */
	struct trigger_setting settings[NR_TRIGGERS];
	struct trigger_state states[NR_TRIGGERS];
	struct cpu_ticks ticks;
	struct oom_kills kills;
	struct stuck_tasks stuck;

	pthread_mutex_t lock; /* guards all below */
	struct condition changed;
	bool closing, finished;
	struct task_name crashed; /* the first since the thread last looked */
	int crash_signal;
};

/* The history is worth saving even if this fails. */
static void dump_threads(struct triggers *self, struct buf *out)
{
	CLEANUP(thread_dump_free_at) struct thread_dump *dump = NULL;
	struct error *err =
		sampling_dump(self->collector->sampling, 0, NULL, &dump);

	if (err)
		buf_printf(out, "There is no thread dump: %s\n", err->message);
	else
		thread_dump_write_text(dump, out);
	error_free(err);
}

static void save(struct triggers *self, enum trigger trigger,
		 const char *reason)
{
	AUTO_BUF struct buf threads = { 0 };
	AUTO_FREE char *path = NULL;
	struct error *err;

	dump_threads(self, &threads);
	err = snapshot_files_write(self->folder, self->config->snapshot_size,
				   self->collector, trigger_names[trigger],
				   reason, &threads, &path);
	if (err)
		log_error("cannot save a snapshot", "reason", reason, "error",
			  err->message);
	else
		log_warn("saved a snapshot", "reason", reason, "file", path);
	pthread_mutex_lock(&self->status->lock);
	self->status->snapshots += !err;
	self->status->failed_snapshots += !!err;
	pthread_mutex_unlock(&self->status->lock);
	error_free(err);
}

/* Returns false if the trigger's pause has not ended. */
static PRINTF_LIKE(3, 4) bool fire(struct triggers *self, enum trigger trigger,
				   const char *format, ...)
{
	struct trigger_state *state = &self->states[trigger];
	uint64_t gap_ns = self->config->snapshot_gap_ns;
	uint64_t now_ns = clock_monotonic_ns();
	AUTO_FREE char *raw = NULL, *reason = NULL;

	if (now_ns < state->allowed_ns)
		return false;
	if (state->allowed_ns &&
	    now_ns - state->allowed_ns < gap_ns << state->doublings)
		state->doublings = MIN(state->doublings + 1, MAX_DOUBLINGS);
	else
		state->doublings = 0;
	raw = FORMAT_ARGUMENTS(format);
	reason = text_printable(raw);
	save(self, trigger, reason);
	state->allowed_ns = clock_monotonic_ns() + (gap_ns << state->doublings);
	return true;
}

/* Reads no more than the start, which for /proc/stat is far from all. */
static const char *read_start(const char *path, char *text, size_t room)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);

	text[MAX(size, 0)] = '\0';
	return text;
}

/* As process_labels_get(), for a process that may never have been sampled. */
static int judge(struct task_name *task, bool is_alive)
{
	CLEANUP(config_put_at) struct config *config = config_current();
	AUTO_FREE struct labeller *labeller = xcalloc(1, sizeof(*labeller));
	AUTO_FREE char *link = xasprintf("/proc/%d/exe", task->pid);
	AUTO_FREE char *groups = xasprintf("/proc/%d/cgroup", task->pid);
	AUTO_FREE char *name = xasprintf("/proc/%d/comm", task->pid);
	AUTO_FREE char *executable = xcalloc(1, PATH_MAX);
	struct process process = { task->pid, .executable = executable };
	struct sample_label labels[MAX_PROCESS_LABELS];
	AUTO_BUF struct buf cgroups = { 0 };

	if (!config->labels.rules.count && !is_alive)
		return 0;
	if (is_alive) {
		read_start(name, task->comm, sizeof(task->comm));
		task->comm[strcspn(task->comm, "\n")] = '\0';
	}
	memcpy(process.comm, task->comm, sizeof(process.comm));
	process.executable_unknown = readlink(link, executable, PATH_MAX - 1) <
				     0;
	/* A live task with no executable is the kernel's, or is exiting. */
	process.kernel_thread = is_alive && process.executable_unknown;
	process.executable_unknown &= !is_alive;
	if (text_ends_with(executable, " (deleted)"))
		*strrchr(executable, ' ') = '\0';
	error_free(file_read(groups, 1 << 16, &cgroups));
	process.cgroups = (char *)buf_text(&cgroups);
	/* The groups of a task that has exited can read as the root's. */
	process.cgroups_unknown = !cgroups.size || process.executable_unknown;
	process_labels_prepare(labeller, &config->labels);
	return process_labels_get(labeller, &process, labels);
}

static void check_crash(struct triggers *self)
{
	struct task_name task;
	int signal;

	pthread_mutex_lock(&self->lock);
	task = self->crashed;
	signal = self->crash_signal;
	self->crashed.pid = 0;
	pthread_mutex_unlock(&self->lock);
	if (task.pid)
		fire(self, TRIGGER_CRASH, "%s (pid %d) crashed with signal %d",
		     task.comm, task.pid, signal);
}

static void check_kills(struct triggers *self)
{
	struct task_name task;

	while (oom_kills_next(&self->kills, &task)) {
		int labels = task.pid ? judge(&task, false) : LABELS_UNDECIDED;

		if (labels == LABELS_UNDECIDED)
			fire(self, TRIGGER_OOM,
			     "a process was killed for lack of memory");
		else if (labels != LABELS_EXCLUDE)
			fire(self, TRIGGER_OOM,
			     "%s (pid %d) was killed for lack of memory",
			     task.comm, task.pid);
	}
}

static void check_limit(struct triggers *self, enum trigger trigger,
			uint64_t now_ns)
{
	const struct trigger_setting *setting = &self->settings[trigger];
	struct trigger_state *state = &self->states[trigger];
	char text[2048];
	uint32_t percent =
		trigger == TRIGGER_CPU ?
			machine_load_cpu(read_start("/proc/stat", text, 256),
					 &self->ticks) :
			machine_load_memory(read_start("/proc/meminfo", text,
						       sizeof(text)));

	if (percent < setting->percent) {
		state->above_ns = 0;
		state->is_reported = false;
		return;
	}
	state->above_ns = state->above_ns ?: now_ns;
	if (!state->is_reported &&
	    now_ns - state->above_ns >= setting->duration_ns)
		state->is_reported = fire(
			self, trigger,
			"%s use is %u%%, and has been %u%% or more for %" PRIu64
			" s",
			trigger == TRIGGER_CPU ? "CPU" : "memory", percent,
			setting->percent,
			(uint64_t)((now_ns - state->above_ns) / NS_PER_SECOND));
}

static void check_stuck(struct triggers *self, uint64_t now_ns)
{
	uint64_t limit_ns = self->settings[TRIGGER_STUCK].duration_ns;
	bool has_fired = false;

	stuck_tasks_update(&self->stuck, now_ns, limit_ns / 2);
	vec_for_each(stuck, &self->stuck.list) {
		struct task_name task = { stuck->pid };

		if (stuck->is_reported || now_ns - stuck->since_ns < limit_ns)
			continue;
		/* One snapshot shows all that are stuck by now. */
		if (!has_fired && judge(&task, true) >= 0) {
			has_fired = fire(
				self, TRIGGER_STUCK,
				"thread %d of %s (pid %d) has been in state D for %" PRIu64
				" s",
				stuck->tid, task.comm, task.pid,
				(uint64_t)((now_ns - stuck->since_ns) /
					   NS_PER_SECOND));
			if (!has_fired)
				return;
		}
		stuck->is_reported = true;
	}
}

/* How often @trigger must be looked at, or 0 if a descriptor tells of it. */
static uint64_t period_ns(const struct triggers *self, enum trigger trigger)
{
	const struct trigger_setting *setting = &self->settings[trigger];

	if (trigger == TRIGGER_OOM && setting->is_on && self->kills.log < 0)
		return OOM_COUNT_NS;
	return MIN(setting->duration_ns / LOOKS_PER_DURATION, MAX_LOOK_NS);
}

/* Returns the milliseconds until the next look, or -1 if there is none. */
static int look(struct triggers *self)
{
	uint64_t next_ns = UINT64_MAX, now_ns = clock_monotonic_ns();

	for (enum trigger each = 0; each < NR_TRIGGERS; each++) {
		struct trigger_state *state = &self->states[each];

		if (!period_ns(self, each))
			continue;
		if (now_ns >= state->look_ns) {
			state->look_ns = now_ns + period_ns(self, each);
			if (each == TRIGGER_OOM)
				check_kills(self);
			else if (each == TRIGGER_STUCK)
				check_stuck(self, now_ns);
			else
				check_limit(self, each, now_ns);
			now_ns = clock_monotonic_ns();
		}
		next_ns = MIN(next_ns, state->look_ns);
	}
	if (next_ns == UINT64_MAX)
		return -1;
	return (int)((next_ns - MIN(now_ns, next_ns)) / NS_PER_MS) + 1;
}

static bool goes_on(struct triggers *self)
{
	LOCKED(&self->lock);

	self->finished = self->closing;
	condition_broadcast(&self->changed);
	return !self->finished;
}

static void *run(void *context)
{
	struct triggers *self = context;

	while (goes_on(self)) {
		struct pollfd fds[] = { { self->wake_fd, POLLIN },
					{ self->kills.log, POLLIN } };
		eventfd_t count;

		poll(fds, ARRAY_SIZE(fds), look(self));
		if (fds[0].revents && !eventfd_read(self->wake_fd, &count))
			check_crash(self);
		if (fds[1].revents)
			check_kills(self);
	}
	return NULL;
}

/* A folder that was asked for is made now, so that a mistake shows at once. */
static struct error *check_folder(const char *path, bool *needs_privilege)
{
	struct file_queue queue;

	TRY(error_context(file_queue_open(path, "", &queue), "snapshot-dir"));
	*needs_privilege |= queue.foreign;
	file_queue_close(&queue);
	return NULL;
}

static void watch_kills(struct triggers *self)
{
	struct error *err = oom_kills_open(&self->kills);

	if (!err)
		return;
	log_warn("OOM kills will not be noticed", "error", err->message);
	self->settings[TRIGGER_OOM].is_on = false;
	error_free(err);
}

struct error *triggers_open(const struct config *config,
			    struct collector *collector, struct status *status,
			    bool *needs_privilege, struct triggers **out)
{
	AUTO_FREE struct triggers *self = NULL;
	bool has_any = false;

	for (int i = 0; i < NR_TRIGGERS; i++)
		has_any |= config->triggers[i].is_on;
	if (!has_any)
		return NULL;
	if (config->snapshot_dir)
		TRY(check_folder(config->snapshot_dir, needs_privilege));
	self = xcalloc(1, sizeof(*self));
	self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (self->wake_fd < 0)
		return error_from_errno("cannot make an event descriptor");
	self->config = config;
	self->collector = collector;
	self->status = status;
	self->folder = config->snapshot_dir ?
			       xstrdup(config->snapshot_dir) :
			       xasprintf("%s/snapshots",
					 config->spool ?: CONFIG_DEFAULT_SPOOL);
	memcpy(self->settings, config->triggers, sizeof(self->settings));
	pthread_mutex_init(&self->lock, NULL);
	self->kills.log = -1;
	if (self->settings[TRIGGER_OOM].is_on)
		watch_kills(self);
	*out = TAKE(self);
	return NULL;
}

struct error *triggers_start(struct triggers *self)
{
	if (!self)
		return NULL;
	TRY(thread_start(&self->thread, "ehprof-triggers", run, self));
	self->started = true;
	return NULL;
}

void triggers_note_crash(void *context, pid_t pid, const char *comm, int signal)
{
	struct triggers *self = context;

	if (!self || !self->config->triggers[TRIGGER_CRASH].is_on)
		return;
	LOCKED(&self->lock);

	if (self->crashed.pid)
		return;
	self->crashed.pid = pid;
	text_copy(self->crashed.comm, sizeof(self->crashed.comm), comm,
		  SIZE_MAX);
	self->crash_signal = signal;
	eventfd_write(self->wake_fd, 1);
}

static bool stop_thread(struct triggers *self, uint64_t deadline_ns)
{
	LOCKED(&self->lock);

	self->closing = true;
	eventfd_write(self->wake_fd, 1);
	while (!self->finished &&
	       condition_wait_until(&self->changed, &self->lock, deadline_ns))
		;
	return self->finished;
}

bool triggers_close(struct triggers *self, uint64_t deadline_ns)
{
	if (!self)
		return true;
	if (self->started && !stop_thread(self, deadline_ns))
		return false;
	if (self->started)
		pthread_join(self->thread, NULL);
	close_at(&self->wake_fd);
	close_at(&self->kills.log);
	vec_free(&self->stuck.list);
	free(self->folder);
	free(self);
	return true;
}
