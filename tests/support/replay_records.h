/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Samples, stack copies and mappings for a replay. */
#ifndef EHPROF_SUPPORT_REPLAY_RECORDS_H
#define EHPROF_SUPPORT_REPLAY_RECORDS_H

#include "support/replay_backend.h"
#include "util/clock.h"

#define SERVICE_HZ 19
#define PERIOD_NS (NS_PER_SECOND / SERVICE_HZ)
#define DEPTH 40

/* A process that has a program and a library, and was sampled at SAMPLED_NS. */
#define PROGRAM REPLAY_FIRST_DSO
#define LIBRARY (REPLAY_FIRST_DSO + 1)
#define PROGRAM_AT 0x400000
#define LIBRARY_AT 0x800000
#define STACK_AT 0x7ff000
#define SAMPLED_NS (100 * NS_PER_SECOND)
#define LEAF 0x1000
#define CALLER (REPLAY_ROOT + 0x20)

/* Each @number gives another stack, out of a few hundred addresses. */
void replay_add_sample(struct replay *replay, uint32_t process,
		       uint32_t number);
/*
 * A sample at @pc, called from the program's outermost frame, that has no frames
 * yet. With a @request_id, its mappings are deferred.
 */
void replay_add_stack_copy(struct replay *replay, uint64_t pc,
			   uint32_t request_id);
void replay_add_mappings(struct replay *replay, uint32_t request_id,
			 uint64_t time_ns, uint32_t library_instance);
/* The answer of a worker that could not take the lock. */
void replay_add_no_mappings(struct replay *replay, uint32_t request_id);
/* DEPTH + 1 frames in the program and one in the library, in two segments. */
void replay_add_deep_stack_copy(struct replay *replay);

#endif
