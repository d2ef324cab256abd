// SPDX-License-Identifier: GPL-2.0-or-later
/* Passes what the watch finds on to the recorder, as fast as that can unwind it. */
#include "recorder/heap/heap_backend.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "recorder/heap/heap_watch.h"
#include "recorder/task_cgroups.h"
#include "util/clock.h"
#include "util/free_memory.h"

/* A process that has not handed its region over is gone for good when it exits. */
#define RECORDING_GAP_NS (50 * NS_PER_MS)
#define RECHECK_NS (5 * NS_PER_MS)
/* A slow board can need most of this to derive the rules for a first stack. */
#define CATCH_UP_NS (60 * NS_PER_SECOND)
#define SHARE_OF_FREE_MEMORY 8

struct heap {
	struct backend backend;
	struct code_files files;
	struct heap_watch watch;
	uint64_t taken_bytes; /* of changes, ever; the watch's lock guards it */
	uint64_t applied_bytes; /* likewise */
	unsigned int hinted;

	/* For whoever drains. */
	struct heap_blocks blocks;
	struct buf changes, scratch;
	size_t next_change;
	size_t most_room;
};

static struct heap *heap_of(struct backend *backend)
{
	return container_of(backend, struct heap, backend);
}

static void close_heap(struct backend *backend)
{
	struct heap *heap = heap_of(backend);

	/* A thread that is stuck may wake at any time, so it keeps all memory. */
	if (!heap_watch_close(&heap->watch))
		return;
	close_at(&backend->poll_fd);
	close_at(&heap->watch.wake_fd);
	code_files_free(&heap->files);
	heap_blocks_free(&heap->blocks);
	buf_free(&heap->changes);
	buf_free(&heap->scratch);
	free(heap);
}

static bool poll_too(struct backend *backend, int fd)
{
	struct epoll_event wanted = { EPOLLIN | EPOLLET };

	return !epoll_ctl(backend->poll_fd, EPOLL_CTL_ADD, fd, &wanted);
}

static struct error *open_heap(const struct backend_options *opts,
			       struct backend **out)
{
	struct heap *heap = xcalloc(1, sizeof(*heap));
	struct heap_watch *watch = &heap->watch;
	/* The service describes processes, and outlives them. */
	bool is_recording = !opts->describe_processes;
	struct error *err;

	heap->backend.ops = &heap_backend;
	heap->backend.poll_fd = epoll_create1(EPOLL_CLOEXEC);
	heap->blocks.max_bytes = (size_t)MIN(
		free_memory_bytes() / SHARE_OF_FREE_MEMORY, 1U << 30);
	pthread_mutex_init(&heap->files.lock, NULL);
	watch->launch = opts->context;
	watch->settings =
		(struct heap_look){ .files = &heap->files,
				    .rate = opts->heap_rate,
				    .describes = !is_recording,
				    .keeps_last_state = is_recording };
	watch->gap_ns = is_recording ? RECORDING_GAP_NS : 500 * NS_PER_MS;
	watch->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	watch->targets.kind = opts->target;
	watch->targets.pid = opts->pid;
	heap_watch_init(watch);
	if (!poll_too(&heap->backend, watch->wake_fd) ||
	    (watch->launch &&
	     !poll_too(&heap->backend, watch->launch->listener))) {
		err = error_from_errno("cannot make an event descriptor");
		close_heap(&heap->backend);
		return err;
	}
	*out = &heap->backend;
	return NULL;
}

static struct error *start(struct backend *backend)
{
	struct heap_watch *watch = &heap_of(backend)->watch;

	TRY(heap_targets_check(&watch->targets));
	LOCKED(&watch->lock);

	heap_watch_start(watch);
	return NULL;
}

static void wait_until(struct heap *heap,
		       bool (*is_over)(struct heap *, uint64_t), uint64_t goal,
		       uint64_t deadline_ns)
{
	struct heap_watch *watch = &heap->watch;

	while (!is_over(heap, goal) && clock_monotonic_ns() < deadline_ns) {
		condition_wait_until(&watch->pool.has_progress, &watch->lock,
				     clock_monotonic_ns() + RECHECK_NS);
		heap_watch_tend(watch);
	}
}

static bool has_looked(struct heap *heap, uint64_t round)
{
	return !heap->watch.is_running ||
	       heap_watch_has_done(&heap->watch, round);
}

static bool has_applied(struct heap *heap, uint64_t bytes)
{
	return heap->applied_bytes >= bytes;
}

static void await_round(struct heap *heap)
{
	if (heap->watch.is_running)
		wait_until(heap, has_looked, heap_watch_ask_round(&heap->watch),
			   clock_monotonic_ns() + CATCH_UP_NS);
}

void heap_backend_catch_up(struct backend *backend)
{
	struct heap *heap = heap_of(backend);
	LOCKED(&heap->watch.lock);

	await_round(heap);
	wait_until(heap, has_applied,
		   heap->taken_bytes + heap->watch.changes.size,
		   clock_monotonic_ns() + CATCH_UP_NS);
}

/* What is in use at this moment is what the last profile shows. */
static void stop(struct backend *backend)
{
	struct heap *heap = heap_of(backend);
	LOCKED(&heap->watch.lock);

	await_round(heap);
	heap_watch_stop(&heap->watch);
}

static void take_changes(struct heap *heap)
{
	LOCKED(&heap->watch.lock);

	heap_watch_tend(&heap->watch);
	if (heap->next_change < heap->changes.size)
		return;
	buf_free(&heap->changes);
	heap->changes = heap->watch.changes;
	heap->watch.changes = (struct buf){ 0 };
	heap->next_change = 0;
	heap->taken_bytes += heap->changes.size;
}

/* A stack copy that has no room to wait for its tables would be cut for good. */
static void drain(struct backend *backend, record_fn *handle, void *context)
{
	struct heap *heap = heap_of(backend);
	struct ehprof_dso_notice notice = { { sizeof(notice),
					      EHPROF_RECORD_DSO } };
	size_t room = backend->copy_room, start;
	struct epoll_event events[2];
	eventfd_t count;

	epoll_wait(backend->poll_fd, events, ARRAY_SIZE(events), 0);
	eventfd_read(heap->watch.wake_fd, &count);
	take_changes(heap);
	heap->most_room = MAX(heap->most_room, room);
	while ((notice.id = code_files_next_new(&heap->files)))
		handle(context, &notice.record);
	for (start = heap->next_change;
	     heap->next_change < heap->changes.size;) {
		const struct heap_change *change =
			(const void *)(heap->changes.data + heap->next_change);
		size_t size = heap_change_sample_bytes(change);

		if (size > room && room < heap->most_room)
			break;
		room -= MIN(room, size);
		heap->next_change += change->size;
		heap_change_apply(change, &heap->blocks, &heap->scratch, handle,
				  context);
	}
	LOCKED(&heap->watch.lock);

	heap->applied_bytes += heap->next_change - start;
	if (heap->next_change != start &&
	    (heap->next_change < heap->changes.size ||
	     heap->watch.changes.size))
		eventfd_write(heap->watch.wake_fd, 1);
}

static int stats(struct backend *backend, struct ehprof_stats *out)
{
	struct heap_watch *watch = &heap_of(backend)->watch;
	LOCKED(&watch->lock);

	*out = watch->stats;
	return 0;
}

static int describe_dso(struct backend *backend, struct ehprof_dso_info *info)
{
	return code_files_describe(&heap_of(backend)->files, info);
}

static int open_dso(struct backend *backend, uint32_t id)
{
	return code_files_open(&heap_of(backend)->files, id);
}

static int verify_dso(struct backend *backend, uint32_t id, int fd)
{
	return code_files_verify(&heap_of(backend)->files, id, fd);
}

static void release_dso(struct backend *backend, uint32_t id)
{
	code_files_release(&heap_of(backend)->files, id);
}

static int set_targets(struct backend *backend,
		       const struct ehprof_targets *targets)
{
	struct heap_watch *watch = &heap_of(backend)->watch;
	LOCKED(&watch->lock);

	watch->targets.list = *targets;
	return 0;
}

static const char *next_hint(struct backend *backend)
{
	struct heap *heap = heap_of(backend);
	LOCKED(&heap->watch.lock);
	unsigned int fresh = heap->watch.saw & ~heap->hinted;

	fresh &= -fresh;
	heap->hinted |= fresh;
	if (fresh & HEAP_SAW_STUCK)
		return "a heap could not be read to its end in time, so its figures are older or missing";
	if (fresh & HEAP_SAW_OWN_ALLOCATOR)
		return "a program has a malloc() of its own, so only what that maps is counted: link its allocator as a shared library, and put " HEAP_LIBRARY_NAME
		       " first in LD_PRELOAD";
	if (fresh & HEAP_SAW_NOT_REDIRECTED)
		return "a program could not write to its /proc/self/mem, so blocks that it frees by other names than free() and delete, such as dallocx(), can show as in use: mount /proc for it, and allow that";
	return fresh ? "some heaps were left out, as at most 2048 processes are read at once, and 512 of one user" :
		       NULL;
}

/* Its samples have no frame in the kernel or the vDSO. */
const struct backend_ops heap_backend = {
	.open = open_heap,
	.close = close_heap,
	.start = start,
	.stop = stop,
	.drain = drain,
	.stats = stats,
	.next_hint = next_hint,
	.describe_dso = describe_dso,
	.open_dso = open_dso,
	.verify_dso = verify_dso,
	.release_dso = release_dso,
	.task_cgroups = task_cgroups_from_proc,
	.set_targets = set_targets,
};

struct heap_blocks *heap_backend_blocks(struct backend *backend,
					sample_fn *meet, void *context)
{
	struct heap_blocks *blocks = &heap_of(backend)->blocks;

	blocks->meet = meet;
	blocks->context = context;
	return blocks;
}

void heap_backend_counters(struct backend *backend, struct heap_counters *out)
{
	struct heap *heap = heap_of(backend);
	LOCKED(&heap->watch.lock);

	*out = heap->watch.counters;
	out->untracked += heap->blocks.refused;
}
