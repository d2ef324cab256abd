// SPDX-License-Identifier: GPL-2.0-or-later
/* Decides when each process is looked at. A user has one thread at a time. */
#include "recorder/heap/heap_watch.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "util/clock.h"

#define MAX_PROCESSES 2048
#define MAX_PER_USER 512
#define MAX_CHANGE_BYTES (256 << 10)
#define BUSY_GAP_NS (4 * NS_PER_MS)
#define SEARCH_GAPS 4
#define STOP_PATIENCE_NS (200 * NS_PER_MS)
/* For a process to send its file, once it has connected. */
#define SEND_PATIENCE_NS (10 * NS_PER_SECOND)
/*
 * A round does not wait for a look that has taken this long. The service's next
 * interval gets what that finds, but a recording has none, and slow storage can
 * hold up a first look for many seconds.
 */
#define STUCK_NS (3 * NS_PER_SECOND)
#define RECORDING_STUCK_NS (45 * NS_PER_SECOND)

struct watched {
	struct watch_job job;
	pid_t pid;
	uid_t uid;
	int connection; /* -1 once it has its region */
	bool was_paused, has_ended, has_looked;
	uint64_t since_ns; /* when it was last looked at, or else found */
	uint64_t goal_round;
	uint32_t goal_serial;
	struct heap_process process; /* for its job alone */
};

static struct heap_watch *watch_of(const struct work_pool *pool)
{
	return container_of(pool, struct heap_watch, pool);
}

/* NULL for the search. */
static struct watched *watched_of(const struct work_pool *pool,
				  const struct work *work)
{
	return work == &watch_of(pool)->searching.work ?
		       NULL :
		       container_of(work, struct watched, job.work);
}

static uint64_t due_ns(const struct work *work)
{
	return container_of(work, struct watch_job, work)->due_ns;
}

static bool has_room(const struct work_pool *pool, const struct work *work)
{
	const struct watched *own = watched_of(pool, work);

	vec_for_each(each, &pool->running) {
		const struct watched *other = watched_of(pool, *each);

		if (own && other && own->uid && own->uid == other->uid)
			return false;
	}
	return true;
}

static void free_watched(struct watched *watched)
{
	heap_process_free(&watched->process);
	close_at(&watched->connection);
	free(watched);
}

static bool admits(struct heap_watch *watch, uid_t uid)
{
	size_t own = 0;

	vec_for_each(each, &watch->processes)
		own += uid && (*each)->uid == uid;
	if (watch->processes.count < MAX_PROCESSES && own < MAX_PER_USER)
		return true;
	watch->saw |= HEAP_SAW_TOO_MANY;
	return false;
}

static void add(struct heap_watch *watch, const struct heap_process *process,
		int connection)
{
	struct watched *watched = xcalloc(1, sizeof(*watched));

	watched->pid = process->user.pid;
	watched->uid = process->user.uid;
	watched->connection = connection;
	watched->since_ns = watched->job.due_ns = clock_monotonic_ns();
	watched->process = *process;
	watched->process.exec_id = ++watch->last_exec_id;
	if (!admits(watch, watched->uid)) {
		free_watched(watched);
		return;
	}
	vec_push(&watch->processes, watched);
	work_pool_queue(&watch->pool, &watched->job.work);
}

static bool is_watched(struct heap_watch *watch, pid_t pid)
{
	LOCKED(&watch->lock);

	vec_for_each(each, &watch->processes)
		if ((*each)->pid == pid)
			return true;
	return false;
}

static void try_process(void *context, pid_t pid)
{
	struct heap_watch *watch = context;
	struct heap_process process;

	if (is_watched(watch, pid) ||
	    heap_search_open(pid, &process) != LIBRARY_READY)
		return;
	LOCKED(&watch->lock);

	process.skips_past |= !watch->has_searched && !watch->launch;
	add(watch, &process, -1);
}

static void search(struct heap_watch *watch)
{
	AUTO_FREE struct heap_targets *targets =
		xmemdup(&watch->targets, sizeof(*targets));
	uint64_t round = watch->round;
	/* A recording can afford to look at all of them as it ends. */
	bool at_once = !watch->has_searched ||
		       (watch->searching.round != round &&
			watch->settings.keeps_last_state);
	{
		UNLOCKED(&watch->lock);

		heap_search_run(&watch->search, targets, at_once, try_process,
				watch);
	}
	watch->has_searched = true;
	watch->searching.round = round;
	watch->searching.due_ns =
		clock_monotonic_ns() + SEARCH_GAPS * watch->gap_ns;
}

/* Returns false if there is no region yet, or will be none. */
static bool receive(const struct heap_watch *watch, struct watched *watched)
{
	struct heap_process *process = &watched->process;

	if (watched->connection < 0)
		return true;
	process->region.fd = heap_launch_receive(
		watch->launch, watched->connection, &process->file_inode);
	if (process->region.fd < 0 && errno == EAGAIN &&
	    clock_monotonic_ns() - watched->since_ns < SEND_PATIENCE_NS)
		return false;
	close_at(&watched->connection);
	watched->has_ended = process->region.fd < 0;
	return !watched->has_ended;
}

static void take_results(struct heap_watch *watch, struct watched *watched,
			 const struct heap_look *look)
{
	if (!watched->has_looked && watch->settings.keeps_last_state)
		heap_changes_add(&watch->changes, HEAP_PROGRAM_FOUND,
				 (uint64_t)watched->pid,
				 watched->process.exec_id);
	watch->counters.processes += !watched->has_looked;
	watched->has_looked = true;
	if (look->changes.size) {
		buf_add(&watch->changes, look->changes.data,
			look->changes.size);
		eventfd_write(watch->wake_fd, 1);
	}
	watch->stats.taken += look->nr_samples + look->nr_lost;
	watch->stats.written += look->nr_samples;
	watch->stats.drops[EHPROF_DROP_RING_FULL] += look->nr_lost;
	watch->stats.dropped_weight[EHPROF_DROP_RING_FULL] += look->lost_bytes;
	watch->counters.missed_frees += look->missed_frees;
	watch->counters.untracked += look->untracked;
	if (watched->process.header.flags & HEAP_OWN_ALLOCATOR)
		watch->saw |= HEAP_SAW_OWN_ALLOCATOR;
	if (watched->process.header.flags & HEAP_NOT_REDIRECTED)
		watch->saw |= HEAP_SAW_NOT_REDIRECTED;
}

/* The next look comes before the process can have filled a quarter of its ring. */
static uint64_t next_gap_ns(const struct heap_watch *watch,
			    const struct watched *watched,
			    const struct heap_look *look, uint64_t last_gap_ns)
{
	const struct heap_process *process = &watched->process;
	uint64_t count = look->nr_samples + look->nr_lost;
	uint64_t gap_ns = MIN(last_gap_ns * 2, watch->gap_ns);

	if (count)
		gap_ns =
			MIN(gap_ns, last_gap_ns / 4 *
					    heap_ring_entries(
						    process->region.nr_chunks) /
					    count);
	return process->is_behind || watched->job.round != watch->round ?
		       0 :
		       gap_ns;
}

static void look_at(struct heap_watch *watch, struct watched *watched)
{
	struct heap_look look = watch->settings;
	uint64_t round = watch->round, now_ns = clock_monotonic_ns();
	bool has_region;

	look.room =
		MAX_CHANGE_BYTES - MIN(watch->changes.size, MAX_CHANGE_BYTES);
	watched->process.skips_past |= watched->was_paused;
	watched->was_paused = false;
	{
		UNLOCKED(&watch->lock);

		has_region = receive(watch, watched);
		if (has_region)
			heap_process_look(&watched->process, &look);
	}
	watched->job.due_ns = now_ns + BUSY_GAP_NS;
	if (!has_region) {
		watched->job.round = round;
		return;
	}
	take_results(watch, watched, &look);
	buf_free(&look.changes);
	/* It is enough to have read the samples that there were as the round began. */
	if (watched->goal_round != round) {
		watched->goal_round = round;
		watched->goal_serial = watched->process.header.serial;
	}
	if (!watched->process.lacks_blocks &&
	    !heap_serial_is_after(watched->goal_serial,
				  watched->process.read_serial))
		watched->job.round = round;
	watched->job.due_ns +=
		next_gap_ns(watch, watched, &look, now_ns - watched->since_ns);
	watched->since_ns = now_ns;
	watched->has_ended = look.has_ended;
}

static void run(struct work_pool *pool, struct work *work)
{
	struct heap_watch *watch = watch_of(pool);
	struct watched *watched = watched_of(pool, work);
	uint64_t round = watch->round;

	if (watched)
		look_at(watch, watched);
	else
		search(watch);
	if (watch->round != round)
		container_of(work, struct watch_job, work)->due_ns = 0;
}

static void done(struct work_pool *pool, struct work *work)
{
	struct heap_watch *watch = watch_of(pool);
	struct watched *watched = watched_of(pool, work);

	if (watched && watched->has_ended) {
		work_pool_cancel(pool, work);
		vec_remove(&watch->processes, watched);
		free_watched(watched);
	} else if (watch->is_running) {
		work_pool_queue(pool, work);
	}
}

void heap_watch_init(struct heap_watch *watch)
{
	static const struct work_pool_ops ops = {
		.thread_name = "ehprof-heap",
		.max_threads = WORK_POOL_MAX_THREADS,
		.grow_after_ns = 100 * NS_PER_MS,
		.due_ns = due_ns,
		.has_room = has_room,
		.run = run,
		.done = done,
	};

	pthread_mutex_init(&watch->lock, NULL);
	work_pool_init(&watch->pool, &ops, &watch->lock);
}

bool heap_watch_close(struct heap_watch *watch)
{
	LOCKED(&watch->lock);

	if (!work_pool_close(&watch->pool, STOP_PATIENCE_NS))
		return false;
	vec_for_each(each, &watch->processes)
		free_watched(*each);
	vec_free(&watch->processes);
	map_free(&watch->search.turns);
	buf_free(&watch->changes);
	return true;
}

void heap_watch_start(struct heap_watch *watch)
{
	watch->is_running = true;
	watch->has_searched = false;
	heap_watch_ask_round(watch);
}

void heap_watch_stop(struct heap_watch *watch)
{
	watch->is_running = false;
	work_pool_cancel(&watch->pool, &watch->searching.work);
	vec_for_each(each, &watch->processes) {
		work_pool_cancel(&watch->pool, &(*each)->job.work);
		(*each)->was_paused = true;
		if (watch->settings.keeps_last_state &&
		    (*each)->job.round < watch->round)
			watch->saw |= HEAP_SAW_STUCK;
	}
}

void heap_watch_tend(struct heap_watch *watch)
{
	while (watch->launch) {
		AUTO_CLOSE int fd = accept4(watch->launch->listener, NULL, NULL,
					    SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct ucred peer;
		socklen_t size = sizeof(peer);

		if (fd < 0)
			break;
		if (watch->is_running &&
		    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
			add(watch,
			    &(struct heap_process){
				    .region.fd = -1,
				    .user = { peer.pid, peer.uid, peer.gid } },
			    take_fd(&fd));
	}
	if (work_pool_next_due_ns(&watch->pool) <= clock_monotonic_ns())
		work_pool_wake(&watch->pool);
}

uint64_t heap_watch_ask_round(struct heap_watch *watch)
{
	watch->searching.due_ns = 0;
	work_pool_queue(&watch->pool, &watch->searching.work);
	vec_for_each(each, &watch->processes) {
		(*each)->job.due_ns = 0;
		work_pool_queue(&watch->pool, &(*each)->job.work);
	}
	heap_watch_tend(watch);
	return ++watch->round;
}

static bool is_awaited(const struct heap_watch *watch,
		       const struct watch_job *job, uint64_t round)
{
	uint64_t stuck_ns = watch->settings.keeps_last_state ?
				    RECORDING_STUCK_NS :
				    STUCK_NS;

	return job->round < round &&
	       (job->work.running ?
			clock_monotonic_ns() - job->work.changed_ns < stuck_ns :
			has_room(&watch->pool, &job->work) ||
				clock_monotonic_ns() - watch->pool.begun_ns <
					stuck_ns);
}

bool heap_watch_has_done(const struct heap_watch *watch, uint64_t round)
{
	vec_for_each(each, &watch->processes)
		if (is_awaited(watch, &(*each)->job, round))
			return false;
	return !is_awaited(watch, &watch->searching, round);
}
