// SPDX-License-Identifier: GPL-2.0-or-later
/* Code that linkers and start files leave without CFI: the PLT and the entry. */
#include "cfi/cfi_provider.h"

/* No PLT header or entry straddles a multiple of this from its start. */
#define PLT_STRIDE 32
#define UNNAMED_ENTRY_BYTES 16
#define MAX_ENTRY_BYTES 256

struct plt_state {
	struct cfi_context *context;
	const struct elf_section *sections[4];
};

static size_t plt_decode(const struct arch_ops *arch, const uint8_t *code,
			 size_t size, enum plt_effect *effect)
{
	const struct plt_insn *each = arch->plt_insns;

	while (each->hex && !pattern_matches(code, size, each->hex))
		each++;
	*effect = each->effect;
	return each->hex ? strlen(each->hex) / 2 :
			   arch->padding_length(code, size);
}

/* Follows the stack pointer through @size bytes that start with an entry. */
static void add_plt_code(const struct cfi_context *context,
			 struct cfi_writer *out, uint64_t address,
			 const uint8_t *code, size_t size)
{
	const struct ehprof_isa_info *isa = context->isa;
	struct row row[PLT_STRIDE + 1];
	size_t at = 0, count = 1, length;
	enum plt_effect effect;

	row[0] = row_at_call(isa, address);
	while ((length = plt_decode(context->arch, code + at, size - at,
				    &effect))) {
		struct row *last = &row[count - 1], *next = &row[count];

		at += length;
		if (effect == PLT_KEEPS)
			continue;
		/* The entry that jumped to this header pushed its number. */
		if (effect == PLT_PUSHES_IN_HEADER &&
		    last->cfa_offset == isa->word_size)
			last->cfa_offset += isa->word_size;
		*next = effect == PLT_JUMPS ? row_at_call(isa, 0) : *last;
		next->address = address + at;
		if (effect != PLT_JUMPS)
			next->cfa_offset += context->arch->plt_push_bytes;
		if (effect == PLT_PUSHES_LINK)
			row_save(next, isa->link, -next->cfa_offset);
		count++;
	}
	cfi_writer_add(out, row, count, address + at, 0);
}

static void cover_unnamed_plt(struct cfi_context *context, uint64_t start,
			      uint64_t end, struct cfi_writer *out)
{
	uint8_t code[UNNAMED_ENTRY_BYTES];

	for (start -= start % sizeof(code); start < end;
	     start += sizeof(code)) {
		const char *const *hex = context->arch->unmistakable_plt;

		if (!block_cache_read_around(&context->blocks, start, 0, code,
					     sizeof(code)))
			continue;
		while (*hex && !pattern_matches(code, sizeof(code), *hex))
			hex++;
		if (*hex)
			add_plt_code(context, out, start, code, sizeof(code));
	}
}

static void plt_cover(void *state, uint64_t start, uint64_t end,
		      struct cfi_writer *out)
{
	struct plt_state *plt = state;
	struct cfi_context *context = plt->context;
	uint8_t code[PLT_STRIDE];

	if (!context->info->nr_sections && context->arch->unmistakable_plt)
		cover_unnamed_plt(context, start, end, out);
	for (size_t i = 0; i < ARRAY_SIZE(plt->sections); i++) {
		const struct elf_section *section = plt->sections[i];
		uint64_t at = 0;

		if (!section || section->address >= end)
			continue;
		if (start > section->address)
			at = (start - section->address) & -(uint64_t)PLT_STRIDE;
		for (; at < section->size && at < end - section->address;
		     at += PLT_STRIDE) {
			size_t size = MIN(PLT_STRIDE, section->size - at);

			if (block_cache_read_around(&context->blocks,
						    section->address + at, 0,
						    code, size))
				add_plt_code(context, out,
					     section->address + at, code, size);
		}
	}
}

static void *plt_open(struct cfi_context *context)
{
	const struct elf_file *elf = context->elf;
	struct plt_state plt = {
		context,
		{ elf_section(elf, ".plt"), elf_section(elf, ".plt.got"),
		  elf_section(elf, ".plt.sec"), elf_section(elf, ".iplt") }
	};

	return context->arch->plt_insns ? xmemdup(&plt, sizeof(plt)) : NULL;
}

const struct cfi_provider plt_provider = {
	.origin = RULE_STUB,
	.open = plt_open,
	.close = free,
	.cover = plt_cover,
};

/* How long the entry's code is if it has @shape, or 0. */
static size_t entry_length(const struct entry_shape *shape, const uint8_t *code)
{
	if (!pattern_matches(code, MAX_ENTRY_BYTES, shape->first))
		return 0;
	for (size_t at = strlen(shape->first) / 2; at < MAX_ENTRY_BYTES;
	     at += shape->step)
		if (pattern_matches(code + at, MAX_ENTRY_BYTES - at,
				    shape->last))
			return at + strlen(shape->last) / 2;
	return 0;
}

/*
 * A library's entry point can be any function, so a real one is told by how it
 * starts: it clears the frame pointer, or passes the stack pointer on.
 */
static void entry_cover(void *state, uint64_t start, uint64_t end,
			struct cfi_writer *out)
{
	struct cfi_context *context = state;
	const struct entry_shape *shape = context->arch->entry_shapes;
	struct row row = { arch_ops_code_address(context->elf,
						 context->info->entry),
			   ROW_OUTERMOST };
	uint8_t code[MAX_ENTRY_BYTES];
	size_t shortest = SIZE_MAX;

	if (row.address >= end || row.address + sizeof(code) <= start ||
	    !block_cache_read_around(&context->blocks, row.address, 0, code,
				     sizeof(code)))
		return;
	arch_ops_order_for_patterns(context->elf, row.address, code,
				    sizeof(code));
	for (; shape->first; shape++) {
		size_t length = entry_length(shape, code);

		if (length)
			shortest = MIN(shortest, length);
	}
	if (shortest != SIZE_MAX)
		cfi_writer_add(out, &row, 1, row.address + shortest, 0);
}

const struct cfi_provider entry_provider = {
	.origin = RULE_STUB,
	.cover = entry_cover,
};
