// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the return address in builtins, and in the ends of compiled functions. */
#include "runtimes/v8/v8_places.h"

#include "arch/arch_ops.h"
#include "arch/pattern.h"
#include "arch/x86_registers.h"

#define MAX_ANALYZED_BYTES (512 << 10)
#define MAX_PROLOGUE_BYTES 64
#define MAX_EPILOGUE_BYTES 32
#define MAX_INSTRUCTION_BYTES 8
/* Baseline code loads two registers, and calls a builtin that makes its frame. */
#define BASELINE_CALL_OFFSET 15
#define BASELINE_FAR_CALL_OFFSET 25

void v8_builtins_free(struct v8_builtins *builtins)
{
	for (size_t i = 0; builtins->spans && i < V8_MAX_BLOCKS; i++)
		vec_free(&builtins->spans[i]);
	free(TAKE(builtins->spans));
	map_free(&builtins->places);
	builtins->bytes = 0;
}

static uint32_t cut_in(const struct v8_layout *at, size_t block)
{
	return (uint32_t)block * V8_BLOCK_BYTES +
	       (at->cuts[block] - 1u) * V8_ALIGNMENT;
}

static void add_span(v8_spans *out, uint32_t start, unsigned int frame)
{
	vec_push(out, (struct v8_span){ start, (uint8_t)frame });
}

/*
 * Where paths have met that disagree, two things still hold in a straight line: a frame
 * lasts from "mov %rsp,%rbp" on, and a jump to a function finds its return address on top.
 */
static void refine(const struct insn_decoder *decoder, struct code_reader *code,
		   uint32_t at, uint32_t end, v8_spans *out)
{
	uint32_t plain = at; /* from here on, nothing has touched the stack */
	bool is_framed = false;

	while (at < end) {
		struct insn insn = insn_blank();
		bool goes_on, was_framed = is_framed;

		decoder->decode(code, at, &insn);
		at += MAX(insn.size, 1);
		goes_on = insn.flow == FLOW_NEXT || insn.condition;
		if (insn.clobbers & REG_BIT(RBP) || !goes_on)
			is_framed = insn.op == OP_ADD && insn.dst == RBP &&
				    insn.src == RSP && !insn.imm;
		if (!was_framed && insn.flow == FLOW_INDIRECT_JUMP &&
		    insn.via == RCX) {
			add_span(out, plain, V8_ON_STACK);
			was_framed = true;
		}
		if (is_framed != was_framed && at < end)
			add_span(out, at, is_framed ? V8_FRAMED : V8_UNKNOWN);
		if (insn.flow != FLOW_NEXT || insn.op == OP_STORE ||
		    insn.clobbers & (REG_BIT(RSP) | REG_BIT(RBP)))
			plain = at;
	}
}

static void analyze(struct v8_builtins *builtins, struct v8_objects *objects,
		    size_t block)
{
	const struct v8_layout *at = objects->at;
	const struct insn_decoder *decoder =
		arch_ops_find(EHPROF_ISA_X86_64)->decoder;
	uint32_t start = cut_in(at, block), end = at->builtins_size;
	v8_spans *spans = &builtins->spans[block];
	AUTO_ELF_FILE struct elf_file *elf = NULL;
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_VEC v8_spans found = { 0 };
	struct code_reader *code;

	for (size_t i = V8_MAX_BLOCKS - 1; i > block; i--)
		end = at->cuts[i] ? cut_in(at, i) : end;
	if (!decoder || end - start > MAX_ANALYZED_BYTES ||
	    !v8_read_more(objects, builtins->start + start, end - start,
			  &bytes))
		return;
	error_free(elf_file_from_code(bytes.data, bytes.size, EHPROF_ISA_X86_64,
				      "builtins", &elf));
	if (!elf)
		return;
	code = code_reader_new(elf, 0);
	v8_frames_find(decoder, code, 0, end - start, &found);
	vec_for_each(span, &found) {
		bool is_last = span + 1 == found.items + found.count;

		vec_push(spans, *span);
		if (span->frame == V8_UNKNOWN)
			refine(decoder, code, span->start,
			       is_last ? end - start : span[1].start, spans);
	}
	code_reader_free(code);
	builtins->bytes += spans->capacity * sizeof(struct v8_span);
}

static unsigned int in_x86_builtin(struct v8_builtins *builtins,
				   struct v8_objects *objects, uint32_t offset,
				   bool is_caller)
{
	const struct v8_layout *at = objects->at;
	size_t block = MIN(offset / V8_BLOCK_BYTES, V8_MAX_BLOCKS - 1), count;
	const v8_spans *spans;

	if (!builtins->spans) {
		builtins->spans = xcalloc(V8_MAX_BLOCKS, sizeof(v8_spans));
		builtins->bytes += V8_MAX_BLOCKS * sizeof(v8_spans);
	}
	while (block && (!at->cuts[block] || cut_in(at, block) > offset))
		block--;
	spans = &builtins->spans[block];
	if (!spans->count)
		analyze(builtins, objects, block);
	offset -= cut_in(at, block);
	count = vec_count_while(span, spans, span->start <= offset);
	/* The deoptimizer has frames return to the start of a builtin. */
	if (!count || (is_caller && spans->items[count - 1].starts_builtin &&
		       spans->items[count - 1].start == offset))
		return V8_UNKNOWN;
	return spans->items[count - 1].frame;
}

static unsigned int in_arm64_builtin(struct v8_builtins *builtins,
				     struct v8_objects *objects,
				     uint32_t offset, bool is_caller)
{
	unsigned int place = (unsigned int)map_get_number(&builtins->places,
							  offset | is_caller);

	if (place)
		return place;
	place = v8_place_on_arm64(objects, builtins->start + offset, true,
				  is_caller);
	if (place != V8_UNREACHED) {
		map_put_number(&builtins->places, offset | is_caller, place);
		builtins->bytes += V8_RECORD_OVERHEAD;
	}
	return place ?: V8_UNKNOWN;
}

unsigned int v8_place_in_builtin(struct v8_builtins *builtins,
				 struct v8_objects *objects, uint16_t isa,
				 uint32_t offset, bool is_caller)
{
	unsigned int place =
		isa == EHPROF_ISA_ARM64 ?
			in_arm64_builtin(builtins, objects, offset, is_caller) :
			in_x86_builtin(builtins, objects, offset, is_caller);

	if (is_caller && place != V8_FRAMED && place < V8_ON_STACK)
		return V8_LIKELY_FRAMED;
	return place;
}

/*
 * What follows "mov %rbp,%rsp; pop %rbp". With more arguments than it declares, a
 * function pops its return address, drops them, and pushes it again.
 */
static const struct epilogue_step {
	const char *pattern;
	bool is_in_register;
} epilogue[] = {
	{ "4.83f..." },
	{ "4.81f........." }, /* cmp $count,%reg */
	{ "7f.." },
	{ "0f8f........" }, /* jg */
	{ "c2...." }, /* ret $bytes */
	{ "415." },
	{ "5." }, /* pop %reg */
	{ "4.8d24..", true },
	{ "4.8d64....", true }, /* lea */
	{ "415.", true },
	{ "5.", true }, /* push %reg */
	{ "c3" },
};

/* @code starts just after "pop %rbp", and the pc is @distance further on. */
static unsigned int in_epilogue(const uint8_t *code, size_t distance)
{
	/* DWARF's numbers, in the order of the instruction set. */
	static const uint8_t registers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	unsigned int reg = 0;
	size_t done = 0;

	for (size_t i = 0; i < ARRAY_SIZE(epilogue) && done <= distance; i++) {
		size_t size = strlen(epilogue[i].pattern) / 2;
		uint8_t last = code[done + size - 1];

		if (!pattern_matches(code + done, size, epilogue[i].pattern))
			continue;
		if (done == distance)
			return epilogue[i].is_in_register ? V8_IN_REG + reg :
							    V8_ON_STACK;
		if (!epilogue[i].is_in_register)
			reg = size == 2 ? 8 + (last & 7u) : registers[last & 7];
		done += size;
	}
	return distance ? V8_FRAMED : V8_ON_STACK;
}

static unsigned int in_x86_code(struct v8_objects *objects,
				const struct v8_code *code, uint64_t pc)
{
	uint64_t offset = pc - code->id.start;
	size_t before = (size_t)MIN(offset, MAX_EPILOGUE_BYTES);
	uint8_t bytes[MAX_PROLOGUE_BYTES + MAX_INSTRUCTION_BYTES] = { 0 };
	const uint8_t *push;

	if (offset < MAX_PROLOGUE_BYTES) {
		if (!v8_read(objects, code->id.start, bytes,
			     MIN(sizeof(bytes), code->id.size)))
			return V8_UNREACHED;
		if (code->id.kind == V8_CODE_BASELINE)
			return offset <= BASELINE_CALL_OFFSET ||
					       (offset <=
							BASELINE_FAR_CALL_OFFSET &&
						pattern_matches(bytes + offset,
								3, "41ffd2")) ?
				       V8_ON_STACK :
				       V8_FRAMED;
		push = memmem(bytes, sizeof(bytes), "\x55\x48\x89\xe5", 4);
		if (push && bytes + offset <= push + 1)
			return V8_ON_STACK + (bytes + offset > push);
	}
	if (!v8_read(objects, pc - before, bytes,
		     before + MIN(MAX_INSTRUCTION_BYTES,
				  code->id.size - offset)))
		return V8_UNREACHED;
	for (size_t end = before; end >= 4; end--)
		if (pattern_matches(bytes + end - 4, 4, "488be55d") ||
		    pattern_matches(bytes + end - 4, 4, "4889ec5d"))
			return in_epilogue(bytes + end, before - end);
	return V8_FRAMED;
}

unsigned int v8_place_in_code(struct v8_heap *heap, struct v8_code *code,
			      uint16_t isa, uint64_t pc)
{
	unsigned int place = (unsigned int)map_get_number(&code->places, pc);

	if (place)
		return place;
	place = isa == EHPROF_ISA_ARM64 ?
			v8_place_on_arm64(heap->objects, pc, false, false) :
			in_x86_code(heap->objects, code, pc);
	if (place != V8_UNREACHED) {
		map_put_number(&code->places, pc, place);
		heap->bytes += V8_RECORD_OVERHEAD;
	}
	return place ?: V8_UNKNOWN;
}
