// SPDX-License-Identifier: GPL-2.0-or-later
/* Describes PHP's frames, and reads its functions out of a live process. */
#include <stdio.h>
#include <string.h>

#include "arch/pattern.h"
#include "runtimes/binary_search.h"
#include "runtimes/line_table.h"
#include "runtimes/load_chain.h"
#include "runtimes/offset_table.h"
#include "runtimes/runtime_ops.h"

#define WORD 8
#define HEAD_BYTES 184
#define MAX_TEXT_BYTES 1024
#define MAX_INSTRUCTIONS (32 << 10)
/* The third byte of a call's information has this if the call came from C. */
#define CALL_IS_TOP 0x2

/* The kinds of entry, and the types of function. */
enum {
	KIND_USER,
	KIND_INTERNAL
};
enum {
	TYPE_INTERNAL = 1,
	TYPE_USER = 2,
	TYPE_EVAL = 4
};

struct php_offsets {
#define ROW(name, ...) uint16_t name;
#include "runtimes/php/php_offsets.def"
#undef ROW
};

static const uint16_t table[][OFFSET_TABLE_VERSIONS] = {
#define ROW(name, ...) { __VA_ARGS__ },
#include "runtimes/php/php_offsets.def"
#undef ROW
};

/* A build is known as "API20220829,NTS". A thread-safe or debug one has other letters. */
static bool choose_offsets(struct elf_file *elf, struct interpreter *out)
{
	for (size_t i = 0; i < OFFSET_TABLE_VERSIONS && table[0][i]; i++) {
		char text[sizeof("API20220829,NTS")];
		uint64_t address;

		out->version = table[0][i];
		snprintf(text, sizeof(text), "API%u", table[0][i]);
		if (binary_search_text(elf, text, strlen(text), &address) &&
		    elf_file_read_address(elf, address, text, sizeof(text)) &&
		    !memcmp(text + strlen("API20220829"), ",NTS",
			    sizeof(",NTS")))
			return offset_table_choose(table, ARRAY_SIZE(table),
						   out->version, out->offsets);
	}
	return false;
}

static void describe_function(const struct php_offsets *at,
			      struct ehprof_entry_layout *kind)
{
	load_chain_pointer(&kind->code, at->frame_function);
	load_chain_pointer(&kind->fingerprint_fields[3], at->function_name);
	load_chain_pointer(&kind->fingerprint_fields[3], at->string_hash);
}

static void describe_frames(const struct php_offsets *at,
			    struct ehprof_interp_layout *layout)
{
	struct ehprof_entry_layout *user = &layout->kinds[KIND_USER];

	load_chain_identity(&layout->states.first);
	load_chain_identity(&layout->threads.first);
	load_chain_pointer(&layout->first_frame.base, at->globals_frame);
	load_chain_pointer(&layout->next_frame, at->frame_previous);
	load_chain_number(&layout->frame_flags, WORD, at->frame_info + 2, 1);
	load_chain_pointer(&layout->frame_type, at->frame_function);
	load_chain_number(&layout->frame_type, WORD, 0, 1);
	layout->types[KIND_USER] = 1 << TYPE_USER | 1 << TYPE_EVAL;
	layout->types[KIND_INTERNAL] = 1 << TYPE_INTERNAL;
	describe_function(at, &layout->kinds[KIND_INTERNAL]);
	load_chain_pointer(&layout->kinds[KIND_INTERNAL].fingerprint_fields[0],
			   at->function_class);
	describe_function(at, user);
	load_chain_pointer(&user->position, at->frame_position);
	load_chain_pointer(&user->fingerprint_fields[0], at->function_file);
	load_chain_pointer(&user->fingerprint_fields[1], at->function_code);
	/* This word has the last line too. */
	load_chain_pointer(&user->fingerprint_fields[2],
			   at->function_first_line);
}

static bool detect(struct elf_file *elf, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	struct exported loop, globals;

	if (out->word != WORD || !elf_hash_find(elf, "execute_ex", &loop) ||
	    !elf_hash_find(elf, "executor_globals", &globals) ||
	    !choose_offsets(elf, out))
		return false;
	code_ranges_add(&out->loop, elf, loop.address, loop.size);
	binary_search_cold_part(elf, tables, &loop, &out->loop);
	out->layout.anchor = out->loop.parts[0].start;
	out->layout.root = (int64_t)(globals.address - loop.address);
	describe_frames((const void *)out->offsets, &out->layout);
	return out->loop.nr_parts;
}

/* An anonymous class has more after a NUL in its name, which is left out. */
static bool add_string(const struct php_offsets *at,
		       const struct remote_memory *memory, uint64_t address,
		       struct buf *out)
{
	uint64_t length;

	return remote_memory_number(memory, address + at->string_length, WORD,
				    &length) &&
	       remote_memory_add_text(memory, address + at->string_text,
				      MIN(length, MAX_TEXT_BYTES), out);
}

static void read_lines(const struct php_offsets *at,
		       const struct remote_memory *memory,
		       const uint8_t *function, struct buf *out)
{
	uint64_t start = load_u64(function + at->function_code);
	size_t count = load_u32(function + at->function_nr_code);
	AUTO_BUF struct buf code = { 0 };
	struct line_row row = { 0 };

	if (count > MAX_INSTRUCTIONS ||
	    !remote_memory_add(memory, start, count * at->instruction_size,
			       &code))
		return;
	for (size_t i = 0; i < code.size; i += at->instruction_size) {
		uint32_t line = load_u32((const uint8_t *)code.data + i +
					 at->instruction_line);

		if (i && line == row.line)
			continue;
		row = (struct line_row){ (uint32_t)(start + i), line };
		line_table_add(out, &row);
	}
	line_table_add(out,
		       &(struct line_row){ (uint32_t)(start + code.size) });
}

static bool read_code(const struct interpreter *php,
		      const struct remote_memory *memory,
		      const struct code_key *key, struct interp_code *code)
{
	const struct php_offsets *at = (const void *)php->offsets;
	bool is_user = key->kind == KIND_USER;
	uint8_t head[HEAD_BYTES];
	uint64_t name, class;

	if (!remote_memory_read(memory, key->address, head,
				is_user ? at->function_first_line + 4u :
					  at->function_class + (size_t)WORD) ||
	    (is_user ? head[0] != TYPE_USER && head[0] != TYPE_EVAL :
		       head[0] != TYPE_INTERNAL))
		return false;
	name = load_u64(head + at->function_name);
	class = load_u64(head + at->function_class);
	if (name && class &&
	    remote_memory_number(memory, class + at->class_name, WORD,
				 &class) &&
	    add_string(at, memory, class, &code->name))
		buf_add_text(&code->name, "::");
	if (name && !add_string(at, memory, name, &code->name))
		return false;
	if (!name)
		buf_add_text(&code->name, is_user ? "{main}" : "{fiber}");
	if (!is_user)
		return true;
	code->start_line = load_u32(head + at->function_first_line);
	read_lines(at, memory, head, &code->lines);
	return add_string(at, memory, load_u64(head + at->function_file),
			  &code->file);
}

static bool arrange(struct interp_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		struct interp_entry *entry = &stack->entries[i];

		/* Those beyond the start of a fiber have their calls on another stack. */
		if (entry->code &&
		    !strcmp(buf_text(&entry->code->name), "{fiber}"))
			break;
		entry->ends_call = entry->key.kind == KIND_USER &&
				   entry->flags & CALL_IS_TOP;
	}
	interp_stack_allow_unstarted_call(stack);
	return true;
}

static bool describe(const struct interp_stack *stack, size_t index,
		     struct source_frame *out)
{
	const struct interp_entry *entry = &stack->entries[index];
	struct line_row row;

	/* The loop keeps the position of the innermost frame in a register. */
	if (index && entry->code &&
	    line_table_find(&entry->code->lines, entry->position, &row))
		out->line = row.line;
	return true;
}

const struct runtime_ops php_runtime = {
	.mapping = "[php]",
	.unknown_function = "[unknown PHP function]",
	.detect = detect,
	.read_code = read_code,
	.arrange = arrange,
	.describe = describe,
};
