/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The step out of JIT code, and what an instruction set supplies for it. */
#ifndef EHPROF_UNWIND_FRAME_POINTER_H
#define EHPROF_UNWIND_FRAME_POINTER_H

#include "unwind_internal.h"

#define MAX_FRAME_BYTES (64 << 10)
/* How far a frameless stub, or a prologue, reaches from its entry. */
#define MAX_STUB_BYTES 256

/* Where the return address is in a frame of JIT code. */
enum place {
	IN_RECORD,
	ON_TOP,
	UNDER_FP,
	IN_LINK,
	/* The next two leave the callee-saved registers as they were. */
	IN_TRAMPOLINE,
	IN_LIKELY_TRAMPOLINE,
	IN_LIKELY_RECORD,
	UNCLEAR
};

/*
 * Looks at the task, where failing is an answer too: a stack copy holds no
 * code. Only a reason to make such a copy is kept, and it overrides the outcome.
 */
struct probe {
	struct ehprof_unwinder *unwinder;
	enum ehprof_stop_reason copy_reason;
};

static inline bool succeeded(struct probe *probe, enum ehprof_stop_reason stop)
{
	if (ehprof_stop_needs_stack_copy(stop))
		probe->copy_reason = stop;
	return !stop;
}

static inline bool peek(struct probe *probe, u64 address, unsigned int size,
			u64 *out)
{
	probe->unwinder->budget -= address & (size - 1) ? 12 : 6;
	return succeeded(probe,
			 ehprof_read(probe->unwinder, address, size, out));
}

static inline const struct ehprof_exec_mapping *mapping_at(struct probe *probe,
							   u64 address)
{
	const struct ehprof_exec_mapping *mapping;

	if (!succeeded(probe, ehprof_exec_mapping_at(probe->unwinder, address,
						     &mapping)))
		return NULL;
	return mapping;
}

struct ehprof_frame_pointer_ops {
	/* The first judges an innermost frame, and the optional second a caller's. */
	enum place (*leaf_place)(struct probe *probe, u64 sp, u64 fp);
	enum place (*caller_place)(struct probe *probe, u64 sp, u64 fp);
	/* @code is what precedes @ra. Gives 0 unless it is a direct call. */
	u64 (*call_target)(const struct ehprof_unwinder *unwinder, u64 ra,
			   u64 code);
	/* Whether the four bytes of @code set the frame pointer. */
	bool (*sets_fp)(const struct ehprof_unwinder *unwinder, u64 code);
	u8 alignment; /* of an instruction */
};

/* Whether the code from @start up to @limit sets the frame pointer. */
bool ehprof_frame_pointer_is_set(struct probe *probe, u64 start, u64 limit);
/* Turns the registers into the caller's. It may flag @frame, the one it leaves. */
enum ehprof_stop_reason
ehprof_frame_pointer_step(struct ehprof_unwinder *unwinder, u64 *frame);

#endif
