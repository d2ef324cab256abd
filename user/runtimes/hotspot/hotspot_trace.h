/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs generated code forward on a sample's registers and stack, to find its caller. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_TRACE_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_TRACE_H

#include "runtimes/hotspot/hotspot_blobs.h"

#define TRACE_MAX_STORES 48

/* How far a trace goes. */
enum trace_goal {
	/* Straight on, until a call, a jump, or a stretch that leaves the stack alone. */
	TRACE_NEARBY,
	TRACE_TO_TRANSFER, /* by any path, to a call, a return or an indirect jump */
	TRACE_TO_EXIT, /* past calls, to a return, or failing that a jump elsewhere */
};

enum trace_end {
	TRACE_LOST,
	TRACE_STOPPED,
	TRACE_CALLS,
	TRACE_JUMPS,
	TRACE_JUMPS_INDIRECTLY,
	TRACE_RETURNS,
};

/* The state where a trace has ended. */
struct trace {
	enum trace_end end;
	/* Its pc is the target of a return or an indirect jump, or 0 if that is unknown. */
	struct ehprof_regs regs;
	uint64_t highest_sp;
	bool has_made_frame; /* the frame pointer has been set from the stack pointer */
	bool has_loaded_fp;
	size_t nr_stores;
	struct {
		uint64_t address, value;
		bool is_known;
	} stores[TRACE_MAX_STORES];
};

/* A trace that has gone nowhere, and so loads from the stack as it was. */
void trace_begin(struct trace *trace, const struct ehprof_regs *regs);
/* Starts at @walk's registers, and stops at @until if it gets there. */
void trace_run(struct trace *trace, struct hotspot_vm *vm, struct walk *walk,
	       const struct hotspot_blob *blob, enum trace_goal goal,
	       uint64_t until);
/* Loads a word of the stack as the trace has left it. */
enum ehprof_stop_reason trace_load(const struct trace *trace, struct walk *walk,
				   uint64_t address, uint64_t *value);
bool trace_has_stored(const struct trace *trace, uint64_t address);
/* Whether @value is a real address, and no stand-in for an unknown stack pointer. */
bool trace_is_real(uint64_t value);

static inline bool regs_has(const struct ehprof_regs *regs, unsigned int column)
{
	return column < EHPROF_NR_REGS && regs->valid >> column & 1;
}

#endif
