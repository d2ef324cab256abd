// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes the frames of each version of CPython. */
#include "runtimes/python/python.h"

#include <string.h>

#define FRAME_OWNED_BY_CSTACK 3
/* On ARM, the C library's record of a thread ends at the thread pointer. */
#define PTHREAD_SLACK 4096

/* clang-format off */
static const struct python_layout layouts[] = {
	/*       interpreters     thread       frame            code                          str */
	{  8, 8,  32,    0,    8, 176, 24, -1, 24, 32, 104,  0, 40, 104, 112, 112, 120,   0, 48, 72 },
	{  9, 8,  32,    0,    8, 176, 24, -1, 24, 32, 104,  0, 40, 104, 112, 112, 120,   0, 48, 72 },
	{ 10, 8,  32,    0,    8, 176, 24, -1, 24, 32,  96,  0, 40, 104, 112, 112, 120,   0, 48, 72 },
	{ 11, 8,  40,    0,   16, 152, 56,  8, 48, 32,  56, 68, 72, 112, 120, 128, 136, 184, 48, 72 },
	{ 12, 8,  40,    0,   72, 136, 56,  0,  8,  0,  56, 70, 68, 112, 120, 128, 136, 192, 40, 56 },
	{ 13, 8, 632, 7264, 7344, 152, 72, -1,  8,  0,  56, 70, 68, 112, 120, 128, 136, 200, 40, 56 },
	{  8, 4,  28,    0,    4,  96, 12, -1, 12, 16,  52,  0, 32,  64,  68,  68,  72,   0, 24, 36 },
	{  9, 4,  28,    0,    4,  96, 12, -1, 12, 16,  52,  0, 32,  64,  68,  68,  72,   0, 24, 36 },
	{ 10, 4,  28,    0,    4,  96, 12, -1, 12, 16,  52,  0, 32,  64,  68,  68,  72,   0, 24, 36 },
	{ 11, 4,  28,    0,   16,  88, 40,  4, 24, 16,  28, 36, 48,  80,  84,  88,  92, 116, 24, 36 },
	{ 12, 4,  28,    0,   64,  80, 40,  0,  4,  0,  28, 38, 44,  80,  84,  88,  92, 124, 20, 28 },
	{ 13, 4, 620, 3644, 3704,  92, 52, -1,  4,  0,  28, 38, 44,  80,  84,  88,  92, 124, 20, 28 },
};
/* clang-format on */

const struct python_layout *python_layout(unsigned int minor,
					  enum ehprof_isa isa)
{
	unsigned int word = isa == EHPROF_ISA_ARM ? 4 : 8;

	/* i386 aligns 64-bit fields in a way of its own. */
	if (isa == EHPROF_ISA_X86_32 || isa == EHPROF_ISA_NONE)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].minor == minor && layouts[i].word == word)
			return &layouts[i];
	return NULL;
}

/* 3.13 publishes these offsets, which differ between builds. */
static bool use_debug_offsets(struct elf_file *obj, uint64_t runtime,
			      struct python_layout *layout)
{
	enum {
		FREE_THREADED = 2,
		INTERPRETERS = 5,
		NEXT = 8,
		THREADS = 9
	};
	uint64_t table[THREADS + 1];

	if (!elf_file_read_address(obj, runtime, table, sizeof(table)) ||
	    memcmp(table, "xdebugpy", 8) != 0 || table[FREE_THREADED] ||
	    (table[INTERPRETERS] | table[NEXT] | table[THREADS]) > UINT16_MAX)
		return false;
	layout->runtime_interpreters = (uint16_t)table[INTERPRETERS];
	layout->interpreter_next = (uint16_t)table[NEXT];
	layout->interpreter_threads = (uint16_t)table[THREADS];
	return true;
}

static struct ehprof_load_chain at(int offset, uint16_t size)
{
	return (struct ehprof_load_chain){ 1, size, { offset } };
}

static void describe(const struct python_layout *layout,
		     struct ehprof_interp_layout *script)
{
	uint16_t word = layout->word;

	script->states.first = at(layout->runtime_interpreters, word);
	script->states.next = at(layout->interpreter_next, word);
	script->threads.first = at(layout->interpreter_threads, word);
	script->threads.next = at(word, word);
	script->key = at(layout->thread_id, word);
	script->key_slack = PTHREAD_SLACK;
	script->frames.first = at(layout->thread_frame, word);
	if (layout->cframe_frame >= 0) {
		script->frames.first.nr_loads = 2;
		script->frames.first.offset[1] = layout->cframe_frame;
	}
	script->frames.next = at(layout->frame_previous, word);
	script->code = at(layout->frame_code, word);
	script->position = at(layout->frame_position, 4);
	if (layout->frame_flags)
		script->frame_flags = at(layout->frame_flags, 1);
	if (layout->minor >= 12) {
		script->flags = EHPROF_INTERP_BOUNDARIES;
		script->boundary_flags = FRAME_OWNED_BY_CSTACK;
	}
	script->fingerprint_fields[0] = at(layout->code_first_line, 4);
	script->fingerprint_fields[1] = at(layout->code_file, word);
	script->fingerprint_fields[2] = at(layout->code_lines, word);
	/* The name's hash, since its address is soon reused as well. */
	script->fingerprint_fields[3] = (struct ehprof_load_chain){
		2, word, { layout->code_name, 3 * word }
	};
}

/* Up to 3.10 each frame has a call of the loop to itself. */
static void describe_calls(const struct python_layout *layout,
			   struct ehprof_interp_layout *script)
{
	uint16_t word = layout->word;

	if (layout->minor >= 11) {
		script->entry_mask = UINT8_MAX;
		script->entry_flags =
			layout->minor == 11 ? true : FRAME_OWNED_BY_CSTACK;
	}
	/* From 3.10 to 3.12, each call keeps a "C frame" on the native stack. */
	if (layout->minor == 10) {
		/* Four counters lie between the thread's frame and its C frame. */
		script->calls.first =
			at(layout->thread_frame + word + 4 * 4, word);
		script->calls.next = at(word, word);
	} else if (layout->cframe_frame >= 0) {
		script->calls.first = at(layout->thread_frame, word);
		script->calls.next = at(layout->cframe_frame + word, word);
	}
}

static bool detect(struct elf_file *obj, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	enum ehprof_isa isa = elf_file_info(obj)->isa;
	const struct python_layout *known;
	struct python_layout layout;
	struct python_binary binary;

	if (!python_examine(obj, tables, &binary, &out->loop))
		return false;
	*hint = "a Python shows its C frames only: Python functions need CPython 3.8 to 3.13 with the GIL, on x86-64, arm64 or ARM";
	if (binary.lacks_symbols && (!binary.runtime || !binary.loop))
		*hint = "a Python that is linked into a stripped program shows its C frames only: keep the program's symbols, or link it with -rdynamic";
	known = python_layout(binary.minor, isa);
	if (!known || !binary.runtime || !binary.loop)
		return false;
	layout = *known;
	if (layout.minor == 13 &&
	    !use_debug_offsets(obj, binary.runtime, &layout))
		return false;

	out->layout = known;
	out->script.isa = isa;
	out->script.anchor = out->loop.parts[0].start;
	out->script.root = (int64_t)(binary.runtime - binary.loop);
	describe(&layout, &out->script);
	describe_calls(&layout, &out->script);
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
