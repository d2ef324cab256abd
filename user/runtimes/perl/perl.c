// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Describes the frames of a threaded Perl, and reads their names out of a live process.
 * A context says where its caller is. So a sample has the current statement, and then
 * for each context its subroutine, if it has one, and the statement that entered it.
 */
#include <string.h>

#include "arch/pattern.h"
#include "runtimes/binary_search.h"
#include "runtimes/load_chain.h"
#include "runtimes/offset_table.h"
#include "runtimes/runtime_ops.h"

#define WORD 8
#define LOOP_FRAME_BYTES 192
#define MAX_TEXT_BYTES 1024
#define MAX_OPTIONS_BYTES 1024
#define HEAD_BYTES 96
#define CONTEXT_TYPE_MASK 0xf
#define SORT_CONTEXT 0
#define SUB_HAS_OWN_NAME 0x8000

/* These have been the same in every version. */
enum {
	VALUE_FLAGS = 12,
	VALUE_ARRAY = 16,
	HASH_LAST_BUCKET = 24,
	GLOB_NAME = 32,
	GLOB_PACKAGE = 40,
	NAME_LENGTH = 4,
	NAME_TEXT = 8
};

/* The kinds of entry. A state's is a statement too. */
enum {
	KIND_SUB,
	KIND_STATEMENT
};

struct perl_offsets {
#define ROW(name, ...) uint16_t name;
#include "runtimes/perl/perl_offsets.def"
#undef ROW
};

static const uint16_t table[][OFFSET_TABLE_VERSIONS] = {
#define ROW(name, ...) { __VA_ARGS__ },
#include "runtimes/perl/perl_offsets.def"
#undef ROW
};

/* A Perl lists the options that change its structures. */
static bool is_usual_build(struct elf_file *elf)
{
	static const char *const unusual[] = { "DEBUG", "PERL_IMPLICIT_SYS",
					       "PERL_RC_STACK", "LONG_DOUBLE",
					       "QUADMATH" };
	char options[MAX_OPTIONS_BYTES] = { 0 };
	struct exported found;

	if (!elf_hash_find(elf, "PL_bincompat_options", &found) ||
	    !elf_file_read_address(elf, found.address, options,
				   (size_t)MIN(found.size,
					       sizeof(options) - 1)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(unusual); i++)
		if (strstr(options, unusual[i]))
			return false;
	return strstr(options, "USE_ITHREADS");
}

static bool choose_offsets(struct elf_file *elf, struct interpreter *out)
{
	struct exported version;
	uint64_t minor;

	if (!elf_hash_find(elf, "PL_version", &version) ||
	    !elf_file_read_number_at(elf, version.address, 1, &minor))
		return false;
	out->version = (unsigned int)minor;
	return offset_table_choose(table, ARRAY_SIZE(table), minor,
				   out->offsets);
}

static void describe_statement(const struct perl_offsets *at, int offset,
			       struct ehprof_entry_layout *kind)
{
	load_chain_pointer(&kind->code, offset);
	load_chain_number(&kind->fingerprint_fields[0], WORD,
			  at->statement_line, 4);
	load_chain_number(&kind->fingerprint_fields[1], WORD,
			  at->statement_serial, 4);
	load_chain_pointer(&kind->fingerprint_fields[2], at->statement_file);
}

static void describe_sub(const struct perl_offsets *at,
			 struct ehprof_entry_layout *kind)
{
	load_chain_pointer(&kind->code, at->context_sub);
	load_chain_pointer(&kind->code, 0);
	load_chain_pointer(&kind->position, at->context_return);
	load_chain_pointer(&kind->fingerprint_fields[0], at->sub_root);
	load_chain_pointer(&kind->fingerprint_fields[1], at->sub_name);
	load_chain_number(&kind->fingerprint_fields[2], WORD, at->sub_serial,
			  4);
	load_chain_pointer(&kind->fingerprint_fields[3], at->sub_package);
}

/* Each callback has a stack of contexts to itself, which counts as a thread here. */
static void describe_frames(const struct perl_offsets *at,
			    struct ehprof_interp_layout *layout)
{
	/* The type is in the low four bits, so each has two bits here. */
	const uint32_t both = 0x10001;

	layout->search.frame_bytes = LOOP_FRAME_BYTES;
	load_chain_pointer(&layout->search.tag, at->perl_stack);
	load_chain_pointer(&layout->search.tag, 0);
	load_chain_number(&layout->search.tag, WORD, VALUE_FLAGS, 1);
	layout->search.tag_value = at->array_type;
	/* It lies after a struct stat, whose size differs. */
	load_chain_pointer(&layout->calls.first,
			   layout->isa == EHPROF_ISA_ARM64 ?
				   at->handler_aarch64 :
				   at->handler_x86_64);
	load_chain_pointer(&layout->threads.first, at->perl_stack);
	load_chain_pointer(&layout->threads.next, at->stack_previous);
	load_chain_pointer(&layout->first_frame.base, at->stack_contexts);
	load_chain_number(&layout->first_frame.index, WORD, at->stack_index, 4);
	layout->first_frame.scale = at->context_size;
	load_chain_pointer(&layout->frames_end.base, at->stack_contexts);
	layout->frames_end.addend = -at->context_size;
	load_chain_identity(&layout->next_frame);
	layout->frame_stride = -at->context_size;
	load_chain_number(&layout->frame_flags, WORD, 0, 1);
	layout->types[KIND_SUB] = both << at->sub_context;
	layout->types[KIND_STATEMENT] = layout->types[KIND_SUB] |
					both << at->eval_context |
					both << SORT_CONTEXT;
	describe_sub(at, &layout->kinds[KIND_SUB]);
	describe_statement(at, at->context_statement,
			   &layout->kinds[KIND_STATEMENT]);
	describe_statement(at, at->perl_statement,
			   &layout->kinds[EHPROF_INTERP_STATE_KIND]);
}

static bool detect(struct elf_file *elf, struct unwind_tables *tables,
		   struct interpreter *out, const char **hint)
{
	struct exported loop, debug_loop;

	_Static_assert(sizeof(struct perl_offsets) <= sizeof(out->offsets),
		       "no room");
	if ((out->layout.isa != EHPROF_ISA_X86_64 &&
	     out->layout.isa != EHPROF_ISA_ARM64) ||
	    !elf_hash_find(elf, "Perl_runops_standard", &loop) ||
	    !is_usual_build(elf) || !choose_offsets(elf, out))
		return false;
	code_ranges_add(&out->loop, elf, loop.address, loop.size);
	/* Its samples then say that frames are missing. */
	if (elf_hash_find(elf, "Perl_runops_debug", &debug_loop))
		code_ranges_add(&out->loop, elf, debug_loop.address,
				debug_loop.size);
	out->layout.anchor = out->loop.parts[0].start;
	out->layout.search.loop_bytes = (uint32_t)loop.size;
	describe_frames((const void *)out->offsets, &out->layout);
	return out->loop.nr_parts;
}

static bool add_name(const struct remote_memory *memory, uint64_t name,
		     struct buf *out)
{
	uint64_t length;

	return remote_memory_number(memory, name + NAME_LENGTH, 4, &length) &&
	       length <= MAX_TEXT_BYTES &&
	       remote_memory_add_text(memory, name + NAME_TEXT, (size_t)length,
				      out);
}

/* Before 5.36, what a package has beyond other hashes lies after its buckets. */
static bool add_package(const struct perl_offsets *at,
			const struct remote_memory *memory, uint64_t package,
			struct buf *out)
{
	uint64_t body = remote_memory_value(memory, package, WORD);
	uint64_t place = body + at->package_name, name;

	if (!at->package_name)
		place = remote_memory_value(memory, package + VALUE_ARRAY,
					    WORD) +
			(remote_memory_value(memory, body + HASH_LAST_BUCKET,
					     WORD) +
			 1) * WORD;
	name = remote_memory_value(memory, place, WORD);
	if (remote_memory_value(memory, place + at->name_count, 4))
		name = remote_memory_value(memory, name, WORD);
	return add_name(memory, name, out);
}

static bool read_sub(const struct perl_offsets *at,
		     const struct remote_memory *memory, uint64_t address,
		     struct buf *out)
{
	uint8_t sub[HEAD_BYTES];
	uint64_t name, package;

	if (!remote_memory_read(memory, address, sub, at->sub_flags + 4u))
		return false;
	name = load_u64(sub + at->sub_name);
	package = load_u64(sub + at->sub_package);
	if (!(load_u32(sub + at->sub_flags) & SUB_HAS_OWN_NAME)) {
		uint64_t glob = remote_memory_value(memory, name, WORD);

		name = remote_memory_value(memory, glob + GLOB_NAME, WORD);
		package =
			remote_memory_value(memory, glob + GLOB_PACKAGE, WORD);
	}
	if (add_package(at, memory, package, out))
		buf_add_text(out, "::");
	return add_name(memory, name, out);
}

/* A statement has a file and a line, and a subroutine a name. */
static bool read_code(const struct interpreter *perl,
		      const struct remote_memory *memory,
		      const struct code_key *key, struct interp_code *code)
{
	const struct perl_offsets *at = (const void *)perl->offsets;
	uint64_t file;

	if (key->kind == KIND_SUB)
		return read_sub(at, memory, key->address, &code->name);
	code->start_line = (uint32_t)remote_memory_value(
		memory, key->address + at->statement_line, 4);
	file = remote_memory_value(memory, key->address + at->statement_file,
				   WORD);
	/* In parts that each lie within a page, since its length is not known. */
	for (size_t size = 64 - file % 64; code->file.size < MAX_TEXT_BYTES;
	     file += size, size = 64) {
		size_t before = code->file.size;

		if (!remote_memory_add_text(memory, file, size, &code->file))
			return false;
		if (code->file.size < before + size)
			break;
	}
	return true;
}

static bool is_context(const struct interp_entry *entry, unsigned int type)
{
	return (entry->flags & CONTEXT_TYPE_MASK) == type;
}

/*
 * A subroutine starts and ends with its caller's statement as the current one.
 * Its context may then be half written, so that is dropped.
 */
static void drop_unstarted_sub(struct interp_stack *stack)
{
	struct interp_entry *entries = stack->entries;

	if (stack->count < 3 || entries[1].key.kind != KIND_SUB ||
	    entries[0].key.address != entries[2].key.address)
		return;
	stack->count -= 2;
	memmove(entries, entries + 2, stack->count * sizeof(*entries));
}

/* Each statement stands for a frame, which the entry after it names. */
static bool arrange(struct interp_stack *stack)
{
	size_t nr_calls = stack->calls.items[0], nr_callbacks = 0, used = 0;

	drop_unstarted_sub(stack);
	for (size_t i = 0; i + 1 < stack->count; i++) {
		const struct interp_entry *next = &stack->entries[i + 1];

		if (stack->entries[i].key.kind == KIND_SUB)
			continue;
		/* A subroutine that C has called has nowhere to return to. */
		stack->entries[i].ends_call =
			next->key.kind == KIND_SUB ?
				!next->position :
				is_context(next, SORT_CONTEXT);
		if (stack->entries[i].ends_call) {
			nr_callbacks++;
			used = i + 2;
		}
	}
	if (!stack->is_complete || !stack->count)
		return true;
	/* A thread, or an END block, starts with an eval and has no main program. */
	if (nr_calls > nr_callbacks ||
	    (!stack->native_is_complete && (!used || used + 2 != stack->count)))
		stack->entries[stack->count - 1].ends_call = true;
	else
		stack->count = used ? used : stack->count;
	interp_stack_allow_unstarted_call(stack);
	/* An eval in a callback gets a call to itself, and nothing tells in which. */
	return nr_calls <= nr_callbacks + 1 ||
	       (nr_callbacks == 1 && nr_calls == 3);
}

static bool describe(const struct interp_stack *stack, size_t index,
		     struct source_frame *out)
{
	const struct interp_entry *entry = &stack->entries[index],
				  *next = entry + 1;

	if (entry->key.kind == KIND_SUB)
		return false;
	out->line = out->start_line;
	out->start_line = 0;
	if (index + 1 == stack->count) {
		out->name = "main";
		return stack->is_complete;
	}
	if (next->key.kind == KIND_SUB)
		out->name = next->code ? buf_text(&next->code->name) :
					 perl_runtime.unknown_function;
	else
		out->name = is_context(next, SORT_CONTEXT) ? "(sort)" :
							     "(eval)";
	return true;
}

const struct runtime_ops perl_runtime = {
	.mapping = "[perl]",
	.unknown_function = "[unknown Perl subroutine]",
	.detect = detect,
	.read_code = read_code,
	.arrange = arrange,
	.describe = describe,
};
