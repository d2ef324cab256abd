// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes up the records that a module would write. */
#include "support/replay_records.h"

static struct ehprof_sample sample_head(uint32_t size,
					enum ehprof_stop_reason reason)
{
	return (struct ehprof_sample){
		.record = { .type = EHPROF_RECORD_SAMPLE, .size = size },
		.weight = PERIOD_NS,
		.time_ns = SAMPLED_NS,
		.pid = REPLAY_NO_PID,
		.stop_reason = reason,
	};
}

void replay_add_sample(struct replay *replay, uint32_t process, uint32_t number)
{
	struct {
		struct ehprof_sample head;
		uint64_t frames[DEPTH];
	} sample = { sample_head(sizeof(sample), EHPROF_STOP_OUTERMOST) };

	sample.head.pid += process;
	sample.head.nr_user = DEPTH;
	for (uint64_t i = 0; i < DEPTH; i++, number /= 8)
		sample.frames[i] = EHPROF_FRAME(PROGRAM, 8 * i + number % 8);
	replay_add(replay, &sample.head.record);
}

static struct ehprof_mapping mapping_of(uint32_t id, uint64_t start)
{
	return (struct ehprof_mapping){
		.start = start,
		.end = start + REPLAY_CODE_END,
		.bias = EHPROF_FRAME(id, 0) - start,
		.instance = 1,
		.flags = id == PROGRAM ? EHPROF_MAPPING_PROGRAM : 0,
	};
}

void replay_add_stack_copy(struct replay *replay, uint64_t pc,
			   uint32_t request_id)
{
	unsigned int sp = ehprof_isa_info(EHPROF_ISA_X86_64)->sp;
	struct ehprof_regs regs = { .pc = pc,
				    .valid = 1U << sp,
				    .isa = EHPROF_ISA_X86_64 };
	struct {
		struct ehprof_sample head;
		struct ehprof_stack_copy copy;
		struct ehprof_segment segment;
		uint64_t stack[4];
		struct ehprof_mapping mapping;
	} sample = {
		.head = sample_head(sizeof(sample),
				    request_id ? EHPROF_STOP_LOCK_BUSY :
						 EHPROF_STOP_NOT_LOADED),
		.copy = { .request_id = request_id,
			  .nr_mappings = !request_id,
			  .nr_segments = 1,
			  .segment_bytes = sizeof(sample.segment) +
					   sizeof(sample.stack) },
		.segment = { STACK_AT, sizeof(sample.stack) },
		.stack = { 0, PROGRAM_AT + CALLER },
		.mapping = mapping_of(PROGRAM, PROGRAM_AT),
	};

	sample.head.exec_id = 1 + replay->nr_execs;
	regs.reg[sp] = STACK_AT;
	memcpy(sample.copy.regs, &regs, sizeof(regs));
	sample.head.record.flags = EHPROF_SAMPLE_STACK_COPY;
	replay_add(replay, &sample.head.record);
}

void replay_add_no_mappings(struct replay *replay, uint32_t request_id)
{
	struct ehprof_mappings list = {
		.record = { sizeof(list), EHPROF_RECORD_MAPPINGS },
		.request_id = request_id,
		.pid = REPLAY_NO_PID,
	};

	replay_add(replay, &list.record);
}

void replay_add_mappings(struct replay *replay, uint32_t request_id,
			 uint64_t time_ns, uint32_t library_instance)
{
	struct {
		struct ehprof_mappings head;
		struct ehprof_mapping program, library;
	} list = {
		.head = { .record = { sizeof(list), EHPROF_RECORD_MAPPINGS },
			  .request_id = request_id,
			  .nr_mappings = 2,
			  .time_ns = time_ns,
			  .pid = REPLAY_NO_PID,
			  .exec_id = 1 },
		.program = mapping_of(PROGRAM, PROGRAM_AT),
		.library = mapping_of(LIBRARY, LIBRARY_AT),
	};

	list.library.instance = library_instance;
	replay_add(replay, &list.head.record);
}

void replay_add_deep_stack_copy(struct replay *replay)
{
	unsigned int sp = ehprof_isa_info(EHPROF_ISA_X86_64)->sp;
	struct ehprof_regs regs = { .pc = PROGRAM_AT + LEAF,
				    .valid = 1U << sp,
				    .isa = EHPROF_ISA_X86_64 };
	struct {
		struct ehprof_sample head;
		struct ehprof_stack_copy copy;
		struct ehprof_segment upper;
		uint64_t upper_stack[2];
		struct ehprof_segment lower;
		uint64_t lower_stack[2 * DEPTH + 2];
		struct ehprof_mapping program, library;
	} sample = {
		.head = sample_head(sizeof(sample), EHPROF_STOP_NOT_LOADED),
		.copy = { .nr_mappings = 2, .nr_segments = 2 },
		.upper = { STACK_AT + sizeof(sample.lower_stack),
			   sizeof(sample.upper_stack) },
		.upper_stack = { 0, PROGRAM_AT + CALLER },
		.lower = { STACK_AT, sizeof(sample.lower_stack) },
		.program = mapping_of(PROGRAM, PROGRAM_AT),
		.library = mapping_of(LIBRARY, LIBRARY_AT),
	};

	sample.copy.segment_bytes =
		(uint32_t)((char *)&sample.program - (char *)&sample.upper);
	for (int i = 0; i <= DEPTH; i++)
		sample.lower_stack[2 * i + 1] =
			(i < DEPTH ? PROGRAM_AT : LIBRARY_AT) + LEAF + 1;
	regs.reg[sp] = STACK_AT;
	memcpy(sample.copy.regs, &regs, sizeof(regs));
	sample.head.record.flags = EHPROF_SAMPLE_STACK_COPY;
	replay_add(replay, &sample.head.record);
}
