// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes the frames of each version of CPython. */
#include "runtimes/python/python.h"

#include <pthread.h>
#include <string.h>

#define FRAME_OWNED_BY_CSTACK 3
/* On ARM, the C library's record of a thread ends at the thread pointer. */
#define PTHREAD_SLACK 4096

/* One for each column below: 3.8 to 3.13 with 64-bit words, then with 32-bit ones. */
static struct python_layout layouts[12];

#define PICK(...) ((const int16_t[ARRAY_SIZE(layouts)]){ __VA_ARGS__ })[column]

/* clang-format off */
static struct python_layout layout_in(size_t column)
{
	return (struct python_layout){
		.minor                = PICK(  8,   9,  10,  11,  12,   13,  8,  9, 10,  11,  12,   13),
		.word                 = PICK(  8,   8,   8,   8,   8,    8,  4,  4,  4,   4,   4,    4),
		.runtime_interpreters = PICK( 32,  32,  32,  40,  40,  632, 28, 28, 28,  28,  28,  620),
		.interpreter_next     = PICK(  0,   0,   0,   0,   0, 7264,  0,  0,  0,   0,   0, 3644),
		.interpreter_threads  = PICK(  8,   8,   8,  16,  72, 7344,  4,  4,  4,  16,  64, 3704),
		.thread_id            = PICK(176, 176, 176, 152, 136,  152, 96, 96, 96,  88,  80,   92),
		.thread_frame         = PICK( 24,  24,  24,  56,  56,   72, 12, 12, 12,  40,  40,   52),
		.cframe_frame         = PICK( -1,  -1,  -1,   8,   0,   -1, -1, -1, -1,   4,   0,   -1),
		.frame_previous       = PICK( 24,  24,  24,  48,   8,    8, 12, 12, 12,  24,   4,    4),
		.frame_code           = PICK( 32,  32,  32,  32,   0,    0, 16, 16, 16,  16,   0,    0),
		.frame_position       = PICK(104, 104,  96,  56,  56,   56, 52, 52, 52,  28,  28,   28),
		.frame_flags          = PICK(  0,   0,   0,  68,  70,   70,  0,  0,  0,  36,  38,   38),
		.code_first_line      = PICK( 40,  40,  40,  72,  68,   68, 32, 32, 32,  48,  44,   44),
		.code_file            = PICK(104, 104, 104, 112, 112,  112, 64, 64, 64,  80,  80,   80),
		.code_name            = PICK(112, 112, 112, 120, 120,  120, 68, 68, 68,  84,  84,   84),
		.code_qualified_name  = PICK(112, 112, 112, 128, 128,  128, 68, 68, 68,  88,  88,   88),
		.code_lines           = PICK(120, 120, 120, 136, 136,  136, 72, 72, 72,  92,  92,   92),
		.code_instructions    = PICK(  0,   0,   0, 184, 192,  200,  0,  0,  0, 116, 124,  124),
		.ascii_size           = PICK( 48,  48,  48,  48,  40,   40, 24, 24, 24,  24,  20,   20),
		.compact_size         = PICK( 72,  72,  72,  72,  56,   56, 36, 36, 36,  36,  28,   28),
	};
}
/* clang-format on */

static void fill_layouts(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		layouts[i] = layout_in(i);
}

const struct python_layout *python_layout(unsigned int minor,
					  enum ehprof_isa isa)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	/* Another may align the fields in a way of its own, as i386 does. */
	if (isa != EHPROF_ISA_X86_64 && isa != EHPROF_ISA_ARM64 &&
	    isa != EHPROF_ISA_ARM)
		return NULL;
	pthread_once(&once, fill_layouts);
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].minor == minor &&
		    layouts[i].word == ehprof_isa_info(isa)->word_size)
			return &layouts[i];
	return NULL;
}

/* 3.13 publishes these offsets, which differ between builds. */
static bool use_debug_offsets(struct elf_file *elf, uint64_t runtime,
			      struct python_layout *layout)
{
	enum {
		FREE_THREADED = 2,
		INTERPRETERS = 5,
		NEXT = 8,
		THREADS = 9
	};
	uint64_t table[THREADS + 1];

	if (!elf_file_read_address(elf, runtime, table, sizeof(table)) ||
	    memcmp(table, "xdebugpy", 8) != 0 || table[FREE_THREADED] ||
	    (table[INTERPRETERS] | table[NEXT] | table[THREADS]) > UINT16_MAX)
		return false;
	layout->runtime_interpreters = (uint16_t)table[INTERPRETERS];
	layout->interpreter_next = (uint16_t)table[NEXT];
	layout->interpreter_threads = (uint16_t)table[THREADS];
	return true;
}

static struct ehprof_load_chain at(int offset)
{
	return (struct ehprof_load_chain){ 1, { offset } };
}

static void describe(const struct python_layout *layout,
		     struct ehprof_interp_layout *interp)
{
	uint16_t word = layout->word;

	interp->states.first = at(layout->runtime_interpreters);
	interp->states.next = at(layout->interpreter_next);
	interp->threads.first = at(layout->interpreter_threads);
	interp->threads.next = at(word);
	interp->key = at(layout->thread_id);
	interp->key_slack = PTHREAD_SLACK;
	interp->frames.first = at(layout->thread_frame);
	if (layout->cframe_frame >= 0) {
		interp->frames.first.nr_loads = 2;
		interp->frames.first.offset[1] = layout->cframe_frame;
	}
	interp->frames.next = at(layout->frame_previous);
	interp->code = at(layout->frame_code);
	interp->position = at(layout->frame_position);
	if (layout->frame_flags)
		interp->frame_flags = at(layout->frame_flags);
	if (layout->minor >= 12) {
		interp->flags = EHPROF_INTERP_BOUNDARIES;
		interp->boundary_flags = FRAME_OWNED_BY_CSTACK;
	}
	interp->fingerprint_fields[0] = at(layout->code_first_line);
	interp->fingerprint_fields[1] = at(layout->code_file);
	interp->fingerprint_fields[2] = at(layout->code_lines);
	/* The name counts by its hash, since its address is soon reused as well. */
	interp->fingerprint_fields[3] =
		(struct ehprof_load_chain){ 2,
					    { layout->code_name, 3 * word } };
}

/* Up to 3.10 each frame has a call of the loop to itself. */
static void describe_calls(const struct python_layout *layout,
			   struct ehprof_interp_layout *interp)
{
	uint16_t word = layout->word;

	if (layout->minor >= 11) {
		interp->entry_mask = UINT8_MAX;
		interp->entry_flags =
			layout->minor == 11 ? true : FRAME_OWNED_BY_CSTACK;
	}
	/* From 3.10 to 3.12, each call keeps a "C frame" on the native stack. */
	if (layout->minor == 10) {
		/* Four counters lie between the thread's frame and its C frame. */
		interp->calls.first = at(layout->thread_frame + word + 4 * 4);
		interp->calls.next = at(word);
	} else if (layout->cframe_frame >= 0) {
		interp->calls.first = at(layout->thread_frame);
		interp->calls.next = at(layout->cframe_frame + word);
	}
}

static bool detect(struct elf_file *elf, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	enum ehprof_isa isa = elf_file_info(elf)->isa;
	const struct python_layout *known;
	struct python_layout layout;
	struct python_binary binary;

	if (!python_examine(elf, tables, &binary, &out->loop))
		return false;
	*hint = "a Python shows its C frames only: Python functions need CPython 3.8 to 3.13 with the GIL, on x86-64, arm64 or ARM";
	if (binary.lacks_symbols && (!binary.runtime || !binary.loop))
		*hint = "a Python that is linked into a stripped program shows its C frames only: keep the program's symbols, or link it with -rdynamic";
	known = python_layout(binary.minor, isa);
	if (!known || !binary.runtime || !binary.loop)
		return false;
	layout = *known;
	if (layout.minor == 13 &&
	    !use_debug_offsets(elf, binary.runtime, &layout))
		return false;

	out->offsets = known;
	out->layout.isa = isa;
	out->layout.anchor = out->loop.parts[0].start;
	out->layout.root = (int64_t)(binary.runtime - binary.loop);
	describe(&layout, &out->layout);
	describe_calls(&layout, &out->layout);
	*hint = NULL;
	return true;
}

const struct runtime_ops python_runtime = {
	.mapping = "[python]",
	.unknown_function = "[unknown Python function]",
	.detect = detect,
	.read_code = python_read_code,
	.line_at = python_line_at,
};
