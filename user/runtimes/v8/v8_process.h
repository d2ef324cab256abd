/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is kept for one process that runs V8. */
#ifndef EHPROF_RUNTIMES_V8_V8_PROCESS_H
#define EHPROF_RUNTIMES_V8_V8_PROCESS_H

#include "runtimes/v8/v8_places.h"

#define V8_UNKNOWN_FUNCTION "[unknown JavaScript function]"

struct v8_thread {
	struct v8_heap heap; /* its address is 0 until it is found */
	uint64_t batch_ns; /* of its latest sample */
	/* Where its heap has a copy of the builtins in anonymous memory, or 0. */
	uint64_t builtins_copy;
};

struct v8_process {
	struct v8_objects objects;
	struct v8_builtins builtins;
	struct map threads;
	/* Offsets in the builtins at which a frame has been seen to hold its bytecode. */
	struct map bytecode_sites;
	struct map
		other_code; /* stretches of memory that are no copy of the builtins */
	uint64_t batch_ns;
	size_t max_bytes;
};

struct v8_process *v8_process_new(const struct walker_dso *dso,
				  uint64_t anchor_address);
void v8_process_free(struct v8_process *process);
size_t v8_process_bytes(const struct v8_process *process);
/* Each walk lies between these two. The second may forget all that it was lent. */
void v8_process_begin(struct v8_process *process, const struct walk *walk);
void v8_process_end(struct v8_process *process);
/* The thread of @walk, or NULL if its heap cannot be found or has gone. */
struct v8_thread *v8_process_thread(struct v8_process *process,
				    struct walk *walk);
/* Sets the thread's copy of the builtins, if @address is in one. */
bool v8_process_find_copy(struct v8_process *process, struct v8_thread *thread,
			  uint64_t address);

/*
 * v8_other_code.c: adds the frame of unknown code, and steps to its caller. Unless the
 * code @is_lasting, what lies at its address now says nothing.
 */
enum ehprof_stop_reason v8_other_code_leave(struct v8_process *process,
					    struct walk *walk, bool is_lasting);

#endif
