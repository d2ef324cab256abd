// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes the frames of each version of CPython. */
#include "runtimes/python/python.h"

#include <string.h>

#include "runtimes/load_chain.h"
#include "runtimes/offset_table.h"

/* The owners of frames that run no code. */
#define OWNED_BY_LOOP (1u << 3 | 1u << 4)
/* Outside x86, the C library's record of a thread ends at the thread pointer. */
#define PTHREAD_SLACK 4096
/* On MIPS, that pointer is moved this far on. */
#define MIPS_THREAD_POINTER_BIAS 0x7000

static const uint16_t versions[] = { 207, 306, 307, 308, 309,
				     310, 311, 312, 313, 314 };

static const uint8_t table[][NR_KEPT_MODELS * ARRAY_SIZE(versions)] = {
#if KEEPS_ALL_MODELS
#define ROW(name, ...) { __VA_ARGS__ },
#else
#define ROW(name, a64, b64, c64, d64, e64, f64, g64, h64, i64, j64, a, b, c, \
	    d, e, f, g, h, i, j, ...)                                        \
	{ a, b, c, d, e, f, g, h, i, j },
#endif
#include "runtimes/python/python_offsets.def"
#undef ROW
};

/* From the global state to its threads. */
struct state_offsets {
	uint64_t interpreters, next, threads;
};

bool python_choose_offsets(unsigned int version, enum ehprof_isa isa,
			   struct interpreter *out)
{
	size_t model = data_model_of(isa), column = 0;

	_Static_assert(ARRAY_SIZE(table) <= sizeof(out->offsets), "no room");
	while (column < ARRAY_SIZE(versions) && versions[column] != version)
		column++;
	if (model == NR_MODELS || column == ARRAY_SIZE(versions))
		return false;
	out->version = version;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		out->offsets[i] =
			table[i][model * ARRAY_SIZE(versions) + column];
	return true;
}

/* From 3.13 these offsets are published, and differ between builds. */
static bool read_debug_offsets(struct elf_file *elf, uint64_t runtime,
			       struct state_offsets *out)
{
	enum {
		FREE_THREADED = 2,
		INTERPRETERS = 5,
		NEXT = 8,
		THREADS = 9
	};
	uint64_t published[THREADS + 1];

	if (!elf_file_read_address(elf, runtime, published, sizeof(published)))
		return false;
	*out = (struct state_offsets){ published[INTERPRETERS], published[NEXT],
				       published[THREADS] };
	return !memcmp(published, "xdebugpy", 8) && !published[FREE_THREADED] &&
	       (out->interpreters | out->next | out->threads) <= UINT16_MAX;
}

static void describe_threads(struct interpreter *python,
			     const struct state_offsets *state)
{
	const struct python_offsets *at = (const void *)python->offsets;
	struct ehprof_interp_layout *layout = &python->layout;

	load_chain_pointer(&layout->states.first, (int)state->interpreters);
	load_chain_pointer(&layout->states.next, (int)state->next);
	load_chain_pointer(&layout->threads.first, (int)state->threads);
	load_chain_pointer(&layout->threads.next, at->thread_next);
	load_chain_pointer(&layout->key, at->thread_id);
	layout->key_slack = PTHREAD_SLACK;
	if (layout->isa == EHPROF_ISA_MIPS)
		layout->key_distance = MIPS_THREAD_POINTER_BIAS;
	load_chain_pointer(&layout->first_frame.base,
			   at->thread_frame ?: at->thread_cframe);
	if (!at->thread_frame)
		load_chain_pointer(&layout->first_frame.base, at->cframe_frame);
	/* From 3.10 to 3.12, each call of the loop keeps a "C frame" on the native stack. */
	if (at->thread_cframe) {
		load_chain_pointer(&layout->calls.first, at->thread_cframe);
		load_chain_pointer(&layout->calls.next, at->cframe_previous);
		load_chain_identity(
			&layout->kinds[EHPROF_INTERP_STATE_KIND].position);
	} else if (python->version >= PYTHON_VERSION(3, 13)) {
		load_chain_identity(&layout->kinds[PYTHON_LOOP_ENTRY].position);
	}
}

static void describe_frames(struct interpreter *python)
{
	const struct python_offsets *at = (const void *)python->offsets;
	struct ehprof_interp_layout *layout = &python->layout;
	struct ehprof_entry_layout *function = &layout->kinds[PYTHON_FUNCTION];
	struct ehprof_load_chain *fields = function->fingerprint_fields;
	unsigned int word = python->word;

	load_chain_pointer(&layout->next_frame, at->frame_previous);
	if (at->frame_flags)
		load_chain_number(&layout->frame_flags, word, at->frame_flags,
				  1);
	if (python->version >= PYTHON_VERSION(3, 12))
		layout->types[PYTHON_LOOP_ENTRY] = OWNED_BY_LOOP;
	layout->types[PYTHON_FUNCTION] = ~layout->types[PYTHON_LOOP_ENTRY];
	load_chain_pointer(&function->code, at->frame_code);
	load_chain_number(&function->position, word, at->frame_position, 4);
	load_chain_pointer(&fields[0], at->code_first_line);
	load_chain_pointer(&fields[1], at->code_file);
	load_chain_pointer(&fields[2], at->code_lines);
	/* The name counts by its hash, since its address is soon reused as well. */
	load_chain_pointer(&fields[3], at->code_name);
	load_chain_pointer(&fields[3], 3 * (int)word);
}

static bool detect(struct elf_file *elf, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	const struct python_offsets *at = (const void *)out->offsets;
	struct python_binary binary;
	struct state_offsets state;

	if (!python_examine(elf, tables, &binary, &out->loop))
		return false;
	*hint = "a Python shows its C frames only: Python functions need CPython 2.7 or 3.6 to 3.14, with the GIL";
	if (binary.lacks_symbols && (!binary.runtime || !binary.loop))
		*hint = "a Python that is linked into a stripped program shows its C frames only: keep the program's symbols, or link it with -rdynamic";
	if (!binary.runtime || !binary.loop ||
	    !python_choose_offsets(binary.version, out->layout.isa, out))
		return false;
	state = (struct state_offsets){ at->runtime_interpreters,
					at->interpreter_next,
					at->interpreter_threads };
	if (out->version >= PYTHON_VERSION(3, 13) &&
	    !read_debug_offsets(elf, binary.runtime, &state))
		return false;

	out->layout.anchor = out->loop.parts[0].start;
	out->layout.root = (int64_t)(binary.runtime - binary.loop);
	describe_threads(out, &state);
	describe_frames(out);
	*hint = NULL;
	return true;
}

static bool describe(const struct interp_stack *stack, size_t index,
		     struct source_frame *out)
{
	const struct interp_entry *entry = &stack->entries[index];

	if (entry->code)
		out->line = python_line_at(stack->interpreter, entry->code,
					   entry->key.address, entry->position);
	return entry->key.address;
}

const struct runtime_ops python_runtime = {
	.mapping = "[python]",
	.unknown_function = "[unknown Python function]",
	.detect = detect,
	.read_code = python_read_code,
	.arrange = python_arrange,
	.describe = describe,
};
