// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognizes CPython by its exported symbols, and describes its frames. */
#include "runtimes/python.h"

#include "elf/rows.h"
#include "runtimes/exports.h"
#include "util/vec.h"

#define FRAME_OWNED_BY_CSTACK 3
#define MAX_LOOP_BYTES (1 << 20)
#define MIN_COLD_BRANCHES 4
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

/* 0 if it is older than 3.8, or a build with another layout. */
static unsigned int minor_version(struct object *obj)
{
	struct exported symbol;
	uint32_t version;

	if (exports_find(obj, "_Py_DecRefShared", NULL) || /* free-threaded */
	    exports_find(obj, "_Py_ForgetReference", NULL)) /* Py_TRACE_REFS */
		return 0;
	if (exports_find(obj, "Py_Version", &symbol))
		return object_read_address(obj, symbol.address, &version, 4) &&
				       version >> 24 == 3 ?
			       version >> 16 & 0xff :
			       0;
	if (exports_find(obj, "Py_NewRef", NULL))
		return 10;
	if (exports_find(obj, "PyFrame_GetCode", NULL))
		return 9;
	return exports_find(obj, "PyCode_NewWithPosOnlyArgs", NULL) ? 8 : 0;
}

/* 3.13 publishes these offsets, which differ between builds. */
static bool use_debug_offsets(struct object *obj, uint64_t runtime,
			      struct python_layout *layout)
{
	enum {
		FREE_THREADED = 2,
		INTERPRETERS = 5,
		NEXT = 8,
		THREADS = 9
	};
	uint64_t table[THREADS + 1];

	if (!object_read_address(obj, runtime, table, sizeof(table)) ||
	    memcmp(table, "xdebugpy", 8) != 0 || table[FREE_THREADED] ||
	    (table[INTERPRETERS] | table[NEXT] | table[THREADS]) > UINT16_MAX)
		return false;
	layout->runtime_interpreters = (uint16_t)table[INTERPRETERS];
	layout->interpreter_next = (uint16_t)table[NEXT];
	layout->interpreter_threads = (uint16_t)table[THREADS];
	return true;
}

static struct ehprof_path at(int offset, uint16_t size)
{
	return (struct ehprof_path){ 1, size, { offset } };
}

static void describe(const struct python_layout *layout,
		     struct ehprof_script *script)
{
	uint16_t word = layout->word;

	script->groups.first = at(layout->runtime_interpreters, word);
	script->groups.next = at(layout->interpreter_next, word);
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
	if (layout->frame_mark)
		script->mark = at(layout->frame_mark, 1);
	if (layout->minor >= 12) {
		script->flags = EHPROF_SCRIPT_BOUNDARIES;
		script->boundary_mark = FRAME_OWNED_BY_CSTACK;
	}
	script->traits[0] = at(layout->code_first_line, 4);
	script->traits[1] = at(layout->code_file, word);
	script->traits[2] = at(layout->code_lines, word);
	/* The name's hash, since its address is soon reused as well. */
	script->traits[3] = (struct ehprof_path){
		2, word, { layout->code_name, 3 * word }
	};
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/*
 * On x86 the compiler moves rare paths to a function of their own, whose symbol
 * strip removes. It is where most conditional branches out of the loop lead.
 */
static void find_cold_part(struct object *obj, struct tables *tables,
			   const struct exported *loop, struct interpreter *out)
{
	AUTO_FREE uint8_t *code = xmalloc((size_t)loop->size);
	AUTO_VEC VEC(uint64_t) targets = { 0 };
	uint64_t start, end, offset;
	size_t inside = 0;

	if (!object_read_address(obj, loop->address, code, (size_t)loop->size))
		return;
	for (size_t i = 0; i + 6 <= loop->size; i++) {
		int32_t distance;
		uint64_t target;

		if (code[i] != 0x0f || (code[i + 1] & 0xf0) != 0x80)
			continue;
		memcpy(&distance, code + i + 2, sizeof(distance));
		target = loop->address + i + 6 + (uint64_t)(int64_t)distance;
		if (target - loop->address >= loop->size &&
		    object_offset_of(obj, target, &offset))
			vec_push(&targets, target);
	}
	vec_sort(&targets, compare_addresses);
	if (!targets.count ||
	    !tables_next_fde(tables, targets.items[targets.count / 2], &start,
			     &end))
		return;
	vec_for_each(target, &targets)
		inside += *target >= start && *target < end;
	if (inside < MIN_COLD_BRANCHES ||
	    !object_offset_of(obj, start, &offset))
		return;
	out->loop[1].start = offset;
	out->loop[1].end = offset + (end - start);
}

static bool detect(struct object *obj, struct tables *tables,
		   struct interpreter *out, const char **hint)
{
	enum ehprof_isa isa = object_info(obj)->isa;
	const struct python_layout *known;
	struct exported loop, runtime;
	struct python_layout layout;
	uint64_t anchor;

	if (!exports_find(obj, "PyEval_EvalCode", NULL))
		return false;
	*hint = "a Python shows its C frames only: Python functions need CPython 3.8 to 3.13 with the GIL, on x86-64, arm64 or ARM";
	known = python_layout(minor_version(obj), isa);
	if (!known || !exports_find(obj, "_PyRuntime", &runtime) ||
	    !exports_find(obj, "_PyEval_EvalFrameDefault", &loop))
		return false;
	if (isa == EHPROF_ISA_ARM)
		loop.address &= ~1ULL;
	layout = *known;
	if (loop.size > MAX_LOOP_BYTES ||
	    !object_offset_of(obj, loop.address, &anchor) ||
	    (layout.minor == 13 &&
	     !use_debug_offsets(obj, runtime.address, &layout)))
		return false;

	out->layout = known;
	out->loop[0].start = anchor;
	out->loop[0].end = anchor + loop.size;
	if (isa == EHPROF_ISA_X86_64 && tables)
		find_cold_part(obj, tables, &loop, out);
	out->script.isa = isa;
	out->script.anchor = anchor;
	out->script.root = (int64_t)(runtime.address - loop.address);
	describe(&layout, &out->script);
	*hint = NULL;
	return true;
}

static bool is_entry(const struct interpreter *interpreter, uint8_t mark)
{
	const struct python_layout *layout = interpreter->layout;

	if (layout->minor >= 12)
		return mark == FRAME_OWNED_BY_CSTACK;
	return layout->minor < 11 || mark;
}

const struct language python_language = {
	.mapping = "[python]",
	.unknown_function = "[unknown Python function]",
	.detect = detect,
	.read_code = python_read_code,
	.line_at = python_line_at,
	.is_entry = is_entry,
};
