// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds Ruby in a binary, and describes its frames. The variable that holds a fiber's
 * context has moved from version to version, so the module searches the stack for it.
 */
#include "runtimes/ruby/ruby.h"

#include "runtimes/binary_search.h"
#include "runtimes/line_table.h"
#include "runtimes/load_chain.h"
#include "runtimes/offset_table.h"

#define PAGE_BYTES 4096
#define LOOP_FRAME_BYTES 320
/* A frame's flags start at this bit of the word that its environment points to. */
#define FLAGS_SHIFT 5
#define FRAME_IS_FINISH 0x1
/* The types whose third flag, that of a frame of C code, is set. */
#define C_FRAME_TYPES 0xf0f0f0f0
/* That word is a small odd number. */
#define ENVIRONMENT_TAG_MASK 0xffffffff80000001

static const uint16_t table[][OFFSET_TABLE_VERSIONS] = {
#define ROW(name, ...) { __VA_ARGS__ },
#include "runtimes/ruby/ruby_offsets.def"
#undef ROW
};

static bool choose_offsets(struct elf_file *elf, struct interpreter *out)
{
	struct exported found;
	uint32_t api[2];

	if (!elf_hash_find(elf, "ruby_api_version", &found) ||
	    !elf_file_read_address(elf, found.address, api, sizeof(api)))
		return false;
	out->version = 100 * api[0] + api[1];
	return offset_table_choose(table, ARRAY_SIZE(table), out->version,
				   out->offsets);
}

/* Since 3.3 it is not exported, but two functions that are end by jumping to it. */
static bool find_loop(struct elf_file *elf, struct unwind_tables *tables,
		      struct exported *loop)
{
	struct exported one, other;

	return elf_hash_find(elf, "rb_vm_exec", loop) ||
	       (elf_hash_find(elf, "rb_iseq_eval", &one) &&
		elf_hash_find(elf, "rb_iseq_eval_main", &other) &&
		binary_search_tail_callee(elf, tables, &one, &other, loop));
}

/* The names of C methods are found from there. */
static void find_data(struct elf_file *elf, struct ruby_offsets *at)
{
	const struct elf_section *data = elf_section(elf, ".data");
	uint64_t start = UINT64_MAX;

	elf_for_each_segment(segment, elf)
		if (segment->type == PT_LOAD)
			start = MIN(start, segment->address);
	if (!data ||
	    (data->address + data->size - start) / PAGE_BYTES >= UINT16_MAX)
		return;
	at->first_data_page = (uint16_t)((data->address - start) / PAGE_BYTES);
	at->nr_data_pages = (uint16_t)((data->address % PAGE_BYTES +
					data->size + PAGE_BYTES - 1) /
				       PAGE_BYTES);
}

static void describe_kinds(const struct ruby_offsets *at,
			   struct ehprof_interp_layout *layout)
{
	struct ehprof_entry_layout *sequence = &layout->kinds[RUBY_SEQUENCE];
	struct ehprof_entry_layout *method = &layout->kinds[RUBY_C_METHOD];

	/* A sequence's body stays in its place when the heap is compacted. */
	load_chain_pointer(&sequence->code, at->frame_sequence);
	load_chain_pointer(&sequence->code, at->sequence_body);
	load_chain_pointer(&sequence->position, at->frame_position);
	load_chain_pointer(&sequence->fingerprint_fields[0], at->body_code);
	load_chain_pointer(&sequence->fingerprint_fields[1], at->body_path);
	load_chain_pointer(&sequence->fingerprint_fields[2],
			   at->body_first_line);
	/* A label's address is soon reused, so it counts by the start of its text. */
	load_chain_pointer(&sequence->fingerprint_fields[3], at->body_label);
	load_chain_pointer(&sequence->fingerprint_fields[3], at->string_text);

	load_chain_pointer(&method->code, at->frame_environment);
	load_chain_pointer(&method->code, -2 * RUBY_WORD);
	load_chain_pointer(&method->code, at->method_definition);
	load_chain_pointer(&method->fingerprint_fields[0], at->definition_id);
	layout->types[RUBY_C_METHOD] = C_FRAME_TYPES;
	layout->types[RUBY_SEQUENCE] = ~C_FRAME_TYPES;
}

static void describe_frames(const struct ruby_offsets *at,
			    struct ehprof_interp_layout *layout)
{
	layout->search.frame_bytes = LOOP_FRAME_BYTES;
	load_chain_pointer(&layout->search.tag, at->context_frame);
	load_chain_pointer(&layout->search.tag, at->frame_environment);
	load_chain_pointer(&layout->search.tag, 0);
	layout->search.tag.mask = ENVIRONMENT_TAG_MASK;
	layout->search.tag_value = 1;
	load_chain_pointer(&layout->calls.first, at->context_handler);
	load_chain_identity(&layout->threads.first);
	/* Frames grow down from the stack's end. The first is a stand-in, and is left out. */
	load_chain_pointer(&layout->first_frame.base, at->context_frame);
	load_chain_pointer(&layout->frames_end.base, at->context_stack);
	load_chain_pointer(&layout->frames_end.index, at->context_stack_size);
	layout->frames_end.scale = RUBY_WORD;
	layout->frames_end.addend = -at->frame_size;
	load_chain_identity(&layout->next_frame);
	layout->frame_stride = at->frame_size;
	load_chain_pointer(&layout->frame_flags, at->frame_environment);
	load_chain_number(&layout->frame_flags, RUBY_WORD, 0, 1);
	layout->frame_flags.shift = FLAGS_SHIFT;
	describe_kinds(at, layout);
}

static bool detect(struct elf_file *elf, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	struct ruby_offsets *at = (void *)out->offsets;
	struct exported loop;

	_Static_assert(sizeof(*at) <= sizeof(out->offsets), "no room");
	if (out->word != RUBY_WORD || !choose_offsets(elf, out) ||
	    !find_loop(elf, tables, &loop))
		return false;
	code_ranges_add(&out->loop, elf, loop.address, loop.size);
	binary_search_cold_part(elf, tables, &loop, &out->loop);
	find_data(elf, at);
	out->layout.anchor = out->loop.parts[0].start;
	out->layout.search.loop_bytes = (uint32_t)loop.size;
	describe_frames(at, &out->layout);
	return out->loop.nr_parts;
}

/* A sequence with no position is a stand-in, as under a C extension that is loading. */
static bool runs_code(const struct interp_entry *entry)
{
	return entry->key.kind == RUBY_SEQUENCE && entry->position;
}

static bool arrange(struct interp_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++)
		stack->entries[i].ends_call = runs_code(&stack->entries[i]) &&
					      stack->entries[i].flags &
						      FRAME_IS_FINISH;
	interp_stack_allow_unstarted_call(stack);
	return true;
}

static bool describe(const struct interp_stack *stack, size_t index,
		     struct source_frame *out)
{
	const struct interp_entry *entry = &stack->entries[index];
	struct line_row row;

	/* A block that is written in C has no method. */
	if (entry->key.kind == RUBY_C_METHOD)
		return entry->key.address;
	if (entry->code &&
	    line_table_find(&entry->code->lines, entry->position, &row))
		out->line = row.line;
	return runs_code(entry);
}

const struct runtime_ops ruby_runtime = {
	.mapping = "[ruby]",
	.unknown_function = "[unknown Ruby method]",
	.detect = detect,
	.read_code = ruby_read_code,
	.arrange = arrange,
	.describe = describe,
};
