// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the heaps of a process's threads, and bounds what is read and kept for them. */
#include "runtimes/v8/v8_process.h"

#include "runtimes/name_budget.h"
#include "util/clock.h"

/* The name budget closes a state that has more than half of what is free. */
#define SHARE_OF_BUDGET 3
#define MAX_THREADS 256
#define THREAD_IDLE_NS (60 * NS_PER_SECOND)
/* About 3% of a CPU. The burst is enough for the longest script. */
#define READ_BYTES_PER_MS (32 << 10)
#define READ_BURST_BYTES (160 << 20)
#define MAX_SEARCHED_FRAMES 16

#define STRETCH_SHIFT 20
#define MAX_OTHER_STRETCHES 1024
#define COMPARED_BYTES 256

struct v8_process *v8_process_new(const struct walker_dso *dso,
				  uint64_t anchor_address)
{
	struct v8_process *process = xcalloc(1, sizeof(*process));
	const struct v8_layout *at = (const void *)dso->data;

	process->objects.at = at;
	process->builtins.start = anchor_address + (uint64_t)at->builtins_start;
	return process;
}

static void forget_objects(struct v8_heap *heap)
{
	v8_codes_forget(heap);
	v8_bytecodes_forget(heap);
	v8_functions_forget(heap);
	heap->bytes = 0;
}

static void drop_threads(struct v8_process *process, uint64_t unseen_since_ns)
{
	struct map kept = { 0 };

	map_for_each(slot, &process->threads) {
		struct v8_thread *thread = slot->pointer;

		if (thread->batch_ns > unseen_since_ns) {
			map_put(&kept, slot->key, thread);
			continue;
		}
		forget_objects(&thread->heap);
		free(thread);
	}
	map_free(&process->threads);
	process->threads = kept;
}

void v8_process_free(struct v8_process *process)
{
	drop_threads(process, UINT64_MAX);
	v8_builtins_free(&process->builtins);
	map_free(&process->bytecode_sites);
	map_free(&process->other_code);
	free(process);
}

size_t v8_process_bytes(const struct v8_process *process)
{
	size_t bytes = sizeof(*process) + process->builtins.bytes +
		       V8_RECORD_OVERHEAD * (process->bytecode_sites.count +
					     process->other_code.count);

	map_for_each(slot, &process->threads)
		bytes += sizeof(struct v8_thread) +
			 ((struct v8_thread *)slot->pointer)->heap.bytes;
	return bytes;
}

void v8_process_begin(struct v8_process *process, const struct walk *walk)
{
	struct v8_objects *objects = &process->objects;
	uint64_t before_ms = process->batch_ns / NS_PER_MS;

	objects->memory = walk->memory;
	if (walk->batch_ns == process->batch_ns)
		return;
	process->batch_ns = walk->batch_ns;
	objects->allowance +=
		(int64_t)(walk->batch_ns / NS_PER_MS - before_ms) *
		READ_BYTES_PER_MS;
	if (!before_ms || objects->allowance > READ_BURST_BYTES)
		objects->allowance = READ_BURST_BYTES;
	pthread_mutex_lock(&name_budget_lock);
	process->max_bytes =
		MIN((name_budget_free_bytes() + v8_process_bytes(process)) /
			    SHARE_OF_BUDGET,
		    V8_MAX_BYTES);
	pthread_mutex_unlock(&name_budget_lock);
}

/* What is still in use is read again, within the allowance. */
void v8_process_end(struct v8_process *process)
{
	if (v8_process_bytes(process) <= process->max_bytes)
		return;
	v8_builtins_free(&process->builtins);
	map_free(&process->other_code);
	map_for_each(slot, &process->threads)
		forget_objects(&((struct v8_thread *)slot->pointer)->heap);
}

/* Any closure or context on the stack leads to it, unless its page has been freed. */
static bool locate_heap(struct v8_heap *heap, struct walk *walk)
{
	const struct v8_layout *at = heap->objects->at;
	uint64_t fp = walk->regs.reg[ehprof_isa_info(walk->regs.isa)->fp];
	uint64_t missing_address = walk->missing_address, context, closure;
	bool is_found = false;

	for (int i = 0; i < MAX_SEARCHED_FRAMES && !is_found; i++) {
		if (!walk_read_stack(walk, fp + (uint64_t)at->frame_context,
				     &context) &&
		    !walk_read_stack(walk, fp + (uint64_t)at->frame_function,
				     &closure))
			is_found = v8_is_object(context) &&
				   (v8_heap_locate(heap, closure) ||
				    v8_heap_locate(heap, context));
		if (walk_read_stack(walk, fp, &fp))
			break;
	}
	walk->missing_address = missing_address;
	return is_found;
}

static struct v8_thread *add_thread(struct v8_process *process,
				    const struct walk *walk)
{
	struct v8_thread *thread;

	drop_threads(process,
		     walk->batch_ns - MIN(walk->batch_ns,
					  process->threads.count < MAX_THREADS ?
						  THREAD_IDLE_NS :
						  1));
	if (process->threads.count == MAX_THREADS)
		return NULL;
	thread = xcalloc(1, sizeof(*thread));
	map_put(&process->threads, (uint32_t)walk->tid, thread);
	return thread;
}

struct v8_thread *v8_process_thread(struct v8_process *process,
				    struct walk *walk)
{
	struct v8_thread *thread =
		map_get(&process->threads, (uint32_t)walk->tid) ?:
			add_thread(process, walk);
	struct v8_heap *heap = thread ? &thread->heap : NULL;

	if (!thread || process->objects.allowance < 0)
		return NULL;
	thread->batch_ns = walk->batch_ns;
	if (heap->address && v8_heap_refresh(heap, walk->batch_ns))
		return thread;
	forget_objects(heap);
	thread->builtins_copy = 0;
	*heap = (struct v8_heap){ &process->objects, walk->tid };
	if (locate_heap(heap, walk) && v8_heap_refresh(heap, walk->batch_ns))
		return thread;
	heap->address = 0;
	return NULL;
}

static bool has_bytes(struct v8_objects *objects, uint64_t address,
		      const char *expected)
{
	char bytes[COMPARED_BYTES];

	return v8_read(objects, address, bytes, sizeof(bytes)) &&
	       !memcmp(bytes, expected, sizeof(bytes));
}

/*
 * V8 wants its builtins near its compiled code. Where it cannot map them there from
 * the file, as in Node.js 18 and on an overlay, it copies them.
 */
bool v8_process_find_copy(struct v8_process *process, struct v8_thread *thread,
			  uint64_t address)
{
	struct v8_objects *objects = &process->objects;
	size_t size = objects->at->builtins_size;
	size_t middle = size / 2 & -(size_t)V8_ALIGNMENT;
	AUTO_BUF struct buf original = { 0 };
	char bytes[COMPARED_BYTES];

	address &= -(uint64_t)V8_ALIGNMENT;
	if (thread->builtins_copy ||
	    map_get_number(&process->other_code, address >> STRETCH_SHIFT) ||
	    !v8_read(objects, address, bytes, sizeof(bytes)) ||
	    !v8_read_more(objects, process->builtins.start, size, &original))
		return false;
	for (size_t i = 0; i + COMPARED_BYTES <= size; i += V8_ALIGNMENT) {
		if (!memcmp(original.data + i, bytes, sizeof(bytes)) &&
		    has_bytes(objects, address - i + middle,
			      original.data + middle)) {
			thread->builtins_copy = address - i;
			return true;
		}
	}
	if (process->other_code.count == MAX_OTHER_STRETCHES)
		map_free(&process->other_code);
	map_put_number(&process->other_code, address >> STRETCH_SHIFT, 1);
	return false;
}
