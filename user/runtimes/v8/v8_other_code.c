// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Steps over generated code that is not known, such as WebAssembly, by the unwinder's
 * general rules. The walk then goes on, so the functions beyond it keep their names.
 */
#include "runtimes/v8/v8_process.h"

#include "ehprof/unwind/unwinder.h"

#define BLOCK_BYTES 64
#define MAX_BLOCKS 256
#define BUDGET 100000

struct host {
	struct ehprof_unwinder unwinder;
	struct walk *walk;
	struct v8_objects *objects; /* NULL if the code is not to be read */
	size_t nr_blocks;
	uint64_t blocks[MAX_BLOCKS][BLOCK_BYTES / V8_WORD];
};

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    uint64_t address,
					    struct ehprof_exec_mapping *out)
{
	struct host *host = container_of(unwinder, struct host, unwinder);
	uint64_t frame = walk_frame_at(host->walk, address);

	/* A builtin need not follow the rules by which compiled callers are checked. */
	*out = (struct ehprof_exec_mapping){ address, address + 1,
					     frame - address };
	if (frame && !walk_is_generated(host->walk, address))
		out->dso = host;
	return frame ? EHPROF_STOP_NONE : EHPROF_STOP_NO_MAPPING;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   uint64_t address,
					   struct ehprof_memory_range *out)
{
	struct host *host = container_of(unwinder, struct host, unwinder);
	uint64_t *block = host->blocks[host->nr_blocks];
	uint64_t start = address & -(uint64_t)V8_WORD;
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;
	size_t size = 0;

	if (host->nr_blocks == MAX_BLOCKS)
		return EHPROF_STOP_UNREADABLE;
	if (walk_frame_at(host->walk, address)) {
		if (!host->objects ||
		    !v8_read(host->objects, start, block, BLOCK_BYTES))
			return EHPROF_STOP_UNREADABLE;
		size = BLOCK_BYTES;
	}
	while (size < BLOCK_BYTES &&
	       !(stop = walk_read_stack(host->walk, start + size,
					&block[size / V8_WORD])))
		size += V8_WORD;
	if (!size)
		return stop;
	host->nr_blocks++;
	*out = (struct ehprof_memory_range){
		start, start + size, (unsigned long)block - (unsigned long)start
	};
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason v8_other_code_leave(struct v8_process *process,
					    struct walk *walk, bool is_lasting)
{
	static const struct ehprof_unwinder_ops ops = {
		.find_mapping = find_mapping,
		.find_memory = find_memory,
	};
	AUTO_FREE void *scratch = xcalloc(1, ehprof_scratch_size());
	AUTO_FREE struct host *host = xmalloc(sizeof(*host));
	uint64_t missing_address = walk->missing_address, frame;
	uint64_t address =
		walk->regs.pc - !!(walk->regs.flags & EHPROF_REGS_CALLER);
	enum ehprof_stop_reason stop = walk_add_address(walk, address);

	if (stop)
		return stop;
	host->unwinder = (struct ehprof_unwinder){ .ops = &ops,
						   .scratch = scratch,
						   .frames = &frame,
						   .max_frames = 1,
						   .budget = BUDGET,
						   .regs = walk->regs };
	host->walk = walk;
	host->objects = is_lasting ? &process->objects : NULL;
	host->nr_blocks = 0;
	stop = ehprof_unwind(&host->unwinder);
	if (stop != EHPROF_STOP_TOO_DEEP)
		return stop == EHPROF_STOP_BUDGET ?
			       EHPROF_STOP_NO_FRAME_POINTER :
			       stop;
	walk->missing_address = missing_address;
	walk->regs = host->unwinder.regs;
	return EHPROF_STOP_NONE;
}
