// SPDX-License-Identifier: GPL-2.0-or-later
/* Code that linkers and start files leave without CFI: the PLT and the entry. */
#include "cfi/cfi_provider.h"

/* No PLT header or entry straddles a multiple of this from its start. */
#define PLT_STRIDE 32
#define X86_PLT_ENTRY 16
#define MAX_ENTRY_BYTES 128

static size_t x86_padding_length(const uint8_t *code, size_t size)
{
	static const struct {
		uint8_t size;
		uint64_t bytes; /* the first is the lowest */
	} fillers[] = {
		{ 1, 0x90 },	 { 1, 0xcc },	  { 1, 0x00 },
		{ 3, 0x001f0f }, { 4, 0x401f0f }, { 5, 0x441f0f },
		{ 7, 0x801f0f }, { 8, 0x841f0f }, { 3, 0x00768d },
		{ 4, 0x26748d }, { 6, 0x00b68d }, { 7, 0x26b48d },
		{ 7, 0x27bc8d },
	};
	size_t prefixes = 0;
	uint64_t bytes = 0;

	while (prefixes < size &&
	       (code[prefixes] == 0x66 || code[prefixes] == 0x2e))
		prefixes++;
	size -= prefixes;
	memcpy(&bytes, code + prefixes, MIN(size, sizeof(bytes)));
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		if (!((bytes ^ fillers[i].bytes)
		      << (64 - 8 * fillers[i].size)) &&
		    fillers[i].size <= size)
			return prefixes + fillers[i].size;
	return 0;
}

size_t padding_length(enum ehprof_isa isa, const uint8_t *code, size_t size)
{
	switch (isa) {
	case EHPROF_ISA_ARM64:
		return stub_matches(code, size, "1f2003d5") ||
				       stub_matches(code, size, "00000000") ?
			       4 :
			       0;
	case EHPROF_ISA_ARM:
		if (stub_matches(code, size, "00f020e3") ||
		    stub_matches(code, size, "aff30080") ||
		    stub_matches(code, size, "00000000"))
			return 4;
		return stub_matches(code, size, "00bf") ? 2 : 0;
	default:
		return x86_padding_length(code, size);
	}
}

struct plt_state {
	struct stub_state stub;
	const struct elf_section *sections[4];
};

enum effect {
	KEEPS,
	PUSHES,
	PUSHES_HEADER,
	PUSHES_LINK,
	JUMPS
};

struct plt_instruction {
	const char *hex;
	enum effect effect;
};

/* All that bfd, gold, lld and mold put in a PLT. The first match counts. */
static const struct plt_instruction x86_plt[] = {
	{ "ff25........", JUMPS },
	{ "ffa3........", JUMPS },
	{ "f2ff25........", JUMPS },
	{ "e9........", JUMPS },
	{ "f2e9........", JUMPS },
	{ "ff6104", JUMPS },
	{ "68........", PUSHES },
	{ "4153", PUSHES },
	{ "51", PUSHES },
	{ "ff31", PUSHES },
	{ "ff35........", PUSHES_HEADER },
	{ "ffb3........", PUSHES_HEADER },
	{ "f30f1ef.", KEEPS },
	{ "41bb........", KEEPS },
	{ "b9........", KEEPS },
	{ "8d8b........", KEEPS },
	{ NULL, KEEPS },
};

static const struct plt_instruction arm64_plt[] = {
	{ "....1fd6", JUMPS },
	{ "....bfa9", PUSHES },
	{ "........", KEEPS },
	{ NULL, KEEPS },
};

static const struct plt_instruction arm_plt[] = {
	{ "04e02de5", PUSHES_LINK },
	{ "..f...e5", JUMPS },
	{ "........", KEEPS },
	{ NULL, KEEPS },
};

static size_t plt_decode(enum ehprof_isa isa, const uint8_t *code, size_t size,
			 enum effect *effect)
{
	const struct plt_instruction *each = x86_plt;

	if (isa == EHPROF_ISA_ARM64)
		each = arm64_plt;
	else if (isa == EHPROF_ISA_ARM)
		each = arm_plt;
	while (each->hex && !stub_matches(code, size, each->hex))
		each++;
	*effect = each->effect;
	return each->hex ? strlen(each->hex) / 2 :
			   padding_length(isa, code, size);
}

static struct row row_at_call(enum ehprof_isa isa, uint64_t address)
{
	const struct ehprof_isa_info *abi = ehprof_isa_info(isa);
	struct row row = { .address = address,
			   .kind = ROW_FRAME,
			   .cfa_reg = abi->sp };

	if (abi->link == EHPROF_NO_COLUMN) {
		row.cfa_offset = abi->word_size;
		row.saved = 1u << abi->pc;
		row.offset[abi->pc] = -abi->word_size;
	}
	return row;
}

/* Follows the stack pointer through @size bytes that start with an entry. */
static void add_plt_code(struct rows *rows, uint64_t address,
			 const uint8_t *code, size_t size)
{
	const struct ehprof_isa_info *abi = ehprof_isa_info(rows->isa);
	struct row row[PLT_STRIDE + 1];
	size_t at = 0, count = 1, length;
	enum effect effect;

	row[0] = row_at_call(rows->isa, address);
	while ((length =
			plt_decode(rows->isa, code + at, size - at, &effect))) {
		struct row *last = &row[count - 1], *next = &row[count];

		at += length;
		if (effect == KEEPS)
			continue;
		/* The entry that jumped to this header pushed its number. */
		if (effect == PUSHES_HEADER &&
		    last->cfa_offset == abi->word_size)
			last->cfa_offset += abi->word_size;
		*next = effect == JUMPS ? row_at_call(rows->isa, 0) : *last;
		next->address = address + at;
		if (effect != JUMPS)
			next->cfa_offset += rows->isa == EHPROF_ISA_ARM64 ?
						    16 :
						    abi->word_size;
		if (effect == PUSHES_LINK) {
			next->saved = 1u << abi->link;
			next->offset[abi->link] = -next->cfa_offset;
		}
		count++;
	}
	rows_add(rows, row, count, address + at, 0);
}

/* With no section to name it, only a lazy entry or a header is unmistakable. */
static void cover_unnamed_plt(struct stub_state *stub, uint64_t start,
			      uint64_t end, struct rows *rows)
{
	uint8_t code[X86_PLT_ENTRY];

	for (start -= start % sizeof(code); start < end; start += sizeof(code))
		if (tables_read_around(stub->tables, start, 0, code,
				       sizeof(code)) &&
		    (stub_matches(code, sizeof(code),
				  "ff25........68........e9") ||
		     stub_matches(code, sizeof(code), "ff35........ff25")))
			add_plt_code(rows, start, code, sizeof(code));
}

static void plt_cover(void *state, uint64_t start, uint64_t end,
		      struct rows *rows)
{
	struct plt_state *plt = state;
	uint8_t code[PLT_STRIDE];

	if (!plt->stub.info->nr_sections && rows->isa == EHPROF_ISA_X86_64)
		cover_unnamed_plt(&plt->stub, start, end, rows);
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

			if (tables_read_around(plt->stub.tables,
					       section->address + at, 0, code,
					       size))
				add_plt_code(rows, section->address + at, code,
					     size);
		}
	}
}

static void *plt_open(struct elf_file *obj, struct unwind_tables *tables)
{
	struct plt_state plt = {
		{ tables, elf_file_info(obj) },
		{ elf_section(obj, ".plt"), elf_section(obj, ".plt.got"),
		  elf_section(obj, ".plt.sec"), elf_section(obj, ".iplt") }
	};

	return xmemdup(&plt, sizeof(plt));
}

const struct cfi_provider plt_source = {
	.origin = RULE_STUB,
	.open = plt_open,
	.close = free,
	.cover = plt_cover,
};

/*
 * A library's entry point can be any function, so a real one is told by how it
 * starts: it clears the frame pointer, or passes the stack pointer on.
 */
struct entry_shape {
	enum ehprof_isa isa;
	uint8_t step;
	const char *first, *last;
};

static const struct entry_shape entry_shapes[] = {
	/* glibc's ld.so, up to its jump into the program. */
	{ EHPROF_ISA_X86_64, 1, "4889e7e8", "41ffe4" },
	{ EHPROF_ISA_X86_64, 1, "f30f1efa4889e7e8", "41ffe4" },
	{ EHPROF_ISA_X86_32, 1, "89e0", "ffe7" },
	{ EHPROF_ISA_ARM64, 4, "e0030091", "....1fd6" },
	{ EHPROF_ISA_ARM, 4, "..a.9fe5..4.9fe50d00a0e1", "16ff2fe1" },
	{ EHPROF_ISA_ARM, 4, "..a.9fe50d00a0e1", "16ff2fe1" },
	/* A program, up to the call that never returns. */
	{ EHPROF_ISA_X86_64, 1, "4831ed", "f0e8........" },
	{ EHPROF_ISA_X86_64, 1, "31ed", "ff15........f4" },
	{ EHPROF_ISA_X86_64, 1, "31ed", "e8........f4" },
	{ EHPROF_ISA_X86_32, 1, "31ed89e0", "50e8........" },
	{ EHPROF_ISA_X86_32, 1, "31ed5e", "e8........f4" },
	{ EHPROF_ISA_ARM64, 4, "1d0080d21e0080d2", "......94" },
	{ EHPROF_ISA_ARM, 4, "00b0a0e300e0a0e3", "......eb" },
	{ EHPROF_ISA_ARM, 2, "4ff0000b4ff0000e", "..f...e." },
	{ EHPROF_ISA_ARM, 2, "4ff0000b4ff0000e", "..f0..f." },
};

/* How long the entry's code is if it has @shape, or 0. */
static size_t entry_length(const struct entry_shape *shape, const uint8_t *code)
{
	if (!stub_matches(code, MAX_ENTRY_BYTES, shape->first))
		return 0;
	for (size_t at = strlen(shape->first) / 2; at < MAX_ENTRY_BYTES;
	     at += shape->step)
		if (stub_matches(code + at, MAX_ENTRY_BYTES - at, shape->last))
			return at + strlen(shape->last) / 2;
	return 0;
}

static void entry_cover(void *state, uint64_t start, uint64_t end,
			struct rows *rows)
{
	struct stub_state *stub = state;
	struct row row = { .address = stub->info->entry,
			   .kind = ROW_OUTERMOST };
	uint8_t code[MAX_ENTRY_BYTES];
	size_t shortest = SIZE_MAX;

	if (rows->isa == EHPROF_ISA_ARM)
		row.address &= ~1ull;
	if (row.address >= end || row.address + sizeof(code) <= start ||
	    !tables_read_around(stub->tables, row.address, 0, code,
				sizeof(code)))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(entry_shapes); i++) {
		size_t length = entry_length(&entry_shapes[i], code);

		if (length && entry_shapes[i].isa == rows->isa)
			shortest = MIN(shortest, length);
	}
	if (shortest != SIZE_MAX)
		rows_add(rows, &row, 1, row.address + shortest, 0);
}

const struct cfi_provider entry_source = {
	.origin = RULE_STUB,
	.open = stub_open,
	.close = free,
	.cover = entry_cover,
};
