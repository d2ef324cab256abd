// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds a function by the messages that it uses. Most CPUs build an address in two
 * steps, and this looks only for the one that has its low bits. So one match proves
 * little, but those for two texts in one function leave no doubt.
 */
#include "runtimes/binary_search.h"

#include <string.h>

#include "arch/insn.h"
#include "elf/elf_tables.h"
#include "util/vec.h"

#define BLOCK_BYTES (16 << 10)
#define MAX_CODE_BYTES (64u << 20)
#define MAX_FUNCTION_BYTES (256 << 10)
#define MAX_PADDING 8
#define MAX_POOL_BYTES 1024
#define MAX_CALL_DISTANCE (128 << 10)
#define MAX_MATCHES 4096
/* Finding a function can mean deriving its unwind rules, so few are looked up. */
#define MAX_LOOKUPS 32
#define MAX_DISTANCE (32 << 10)
#define ARM_LITERAL_REACH 4200
#define ARM_PAIR_BYTES 128
#define ARM_PC 15
#define RISCV_PAIR_BYTES 64

struct search {
	struct elf_file *elf;
	uint32_t got; /* from which i386 counts */
	struct code_reader *code;
	uint32_t texts[2];
	VEC(uint64_t) matches[2]; /* file offsets, in order */
};

static bool arm_refers(uint32_t word, uint32_t text)
{
	/* movw, in ARM and in Thumb code */
	return (word & 0x0fff0fff) ==
		       (0x03000000 | (text & 0xf000) << 4 | (text & 0xfff)) ||
	       (word & 0xf0ffffff) ==
		       (0xf240 | (text >> 12 & 0xf) | (text >> 1 & 0x400) |
			(text & 0x700) << 20 | (text & 0xff) << 16);
}

static bool mips_refers(const struct search *search, const uint8_t *code,
			uint32_t word, uint32_t text)
{
	uint32_t extend = (uint32_t)elf_file_number(search->elf, code, 2);
	uint32_t base = (uint32_t)elf_file_number(search->elf, code + 2, 2);

	/* addiu, in MIPS32 and in MIPS16e code */
	return (word & 0xfc00ffff) == (0x24000000 | (text & 0xffff)) ||
	       (extend == (0xf000 | (text & 0x7e0) | (text >> 11 & 0x1f)) &&
		(base & 0xf8ff) == (0x4800 | (text & 0x1f)));
}

/* auipc, and soon after it an addi to its register. */
static bool riscv_refers(const uint8_t *code, size_t size, uint32_t at,
			 uint32_t text)
{
	uint32_t word = load_u32(code), low = text - at - (word & ~0xfffu);

	if ((word & 0x7f) != 0x17 || low + 0x800 >= 0x1000)
		return false;
	for (size_t i = 4; i + 4 <= MIN(size, RISCV_PAIR_BYTES); i += 2)
		if ((load_u32(code + i) & 0xfffff07f) ==
		    (low << 20 | (word & 0xf80) << 8 | 0x13))
			return true;
	return false;
}

/* Whether @code, of at least 4 bytes and at the address @at, may refer to @text. */
static bool refers(const struct search *search, const uint8_t *code,
		   size_t size, uint32_t at, uint32_t text)
{
	enum ehprof_isa isa = elf_file_info(search->elf)->isa;
	uint32_t word = (uint32_t)elf_file_number(search->elf, code, 4);

	if (word == text)
		return true;
	if (isa == EHPROF_ISA_ARM)
		return DECODES_ARM && arm_refers(word, text);
	if (isa == EHPROF_ISA_MIPS)
		return DECODES_MIPS && mips_refers(search, code, word, text);
	if (!DECODES_OTHERS)
		return false;
	if (isa == EHPROF_ISA_ARM64) /* add */
		return (word & 0xfffffc00) ==
		       (0x91000000 | (text & 0xfff) << 10);
	if (isa == EHPROF_ISA_RISCV64)
		return riscv_refers(code, size, at, text);
	return word == text - (isa == EHPROF_ISA_X86_64 ? at + 4 : search->got);
}

static struct insn decode(const struct insn_decoder *decoder,
			  struct code_reader *code, uint32_t at)
{
	struct insn insn = insn_blank();

	decoder->decode(code, at, &insn);
	return insn;
}

/* Whether the ARM code at @user adds its pc to a register that has the @literal. */
static bool adds_pc_to(const struct search *search, uint32_t user,
		       uint32_t literal)
{
	const struct insn_decoder *decoder = arch_ops_decoder(search->elf);
	struct insn add = decoder ? decode(decoder, search->code, user) :
				    insn_blank();

	if (add.op != OP_ADD_REG || (add.src != ARM_PC && add.reg != ARM_PC))
		return false;
	for (uint32_t back = 2; back <= ARM_PAIR_BYTES; back += 2) {
		struct insn load = decode(decoder, search->code, user - back);

		if (load.literal_size && load.target == literal)
			return load.clobbers &
			       (REG_BIT(add.src) | REG_BIT(add.reg));
	}
	return false;
}

static void search_word(struct search *search, const uint8_t *code, size_t size,
			uint32_t at, uint64_t offset)
{
	bool has_literals = DECODES_ARM &&
			    elf_file_info(search->elf)->isa == EHPROF_ISA_ARM &&
			    at % 4 == 0;

	for (size_t i = 0; i < 2 && search->matches[i].count < MAX_MATCHES;
	     i++) {
		/* The pc that a literal lacks is 8 bytes past its user, or 4 in Thumb code. */
		uint32_t pc = search->texts[i] - load_u32(code);

		if (has_literals &&
		    pc - at + ARM_LITERAL_REACH < 2 * ARM_LITERAL_REACH &&
		    pc % 2 == 0 &&
		    (adds_pc_to(search, pc - 3, at) ||
		     adds_pc_to(search, pc - 8, at)))
			vec_push(&search->matches[i],
				 offset + (uint64_t)(int32_t)(pc - 4 - at));
		else if (refers(search, code, size, at, search->texts[i]))
			vec_push(&search->matches[i], offset);
	}
}

static void search_segment(struct search *search,
			   const struct elf_segment *segment)
{
	enum ehprof_isa isa = elf_file_info(search->elf)->isa;
	size_t step = arch_ops_find(isa)->has_unaligned_code ? 1 : 2;
	uint64_t bytes = MIN(segment->file_size, MAX_CODE_BYTES);
	AUTO_FREE uint8_t *block = xmalloc(BLOCK_BYTES + RISCV_PAIR_BYTES);

	for (uint64_t start = 0; start < bytes; start += BLOCK_BYTES) {
		size_t size = (size_t)MIN(bytes - start,
					  BLOCK_BYTES + RISCV_PAIR_BYTES);
		uint64_t offset = segment->file_offset + start;

		if (!elf_file_read(search->elf, offset, block, size))
			return;
		for (size_t i = 0; i < BLOCK_BYTES && i + 4 <= size; i += step)
			search_word(search, block + i, size - i,
				    (uint32_t)(segment->address + start + i),
				    offset + i);
	}
}

/* The file offset at which the function around @offset starts, or 0. */
static uint64_t function_at(struct unwind_tables *tables, uint64_t offset)
{
	struct address_info info;

	unwind_tables_address_info(tables, offset, &info);
	return info.has_function ? info.function_offset : 0;
}

/* Rules that are derived in parts can count the padding before a function in one. */
static bool is_same_function(uint64_t one, uint64_t other)
{
	return one && other && one - other + MAX_PADDING <= 2ULL * MAX_PADDING;
}

/* Describes the function at @start. Constants that lie in it belong to no function. */
static bool measure(struct elf_file *elf, struct unwind_tables *tables,
		    uint64_t start, struct exported *out)
{
	uint64_t last = start, step = 128;

	for (uint64_t at = start;
	     at - last < MAX_POOL_BYTES && at - start < MAX_FUNCTION_BYTES;
	     at += step) {
		uint64_t owner = function_at(tables, at);

		if (is_same_function(owner, start))
			last = at;
		else if (owner)
			break;
	}
	while (step /= 2)
		last += is_same_function(function_at(tables, last + step),
					 start) ?
				step :
				0;
	out->size = last + 1 - start;
	return start && elf_file_address_of(elf, start, &out->address);
}

/* x86 has whole addresses in its code, and moves some paths out of their function. */
static bool find_largest(struct search *search, struct unwind_tables *tables,
			 struct exported *out)
{
	struct exported each;

	out->size = 0;
	for (size_t i = 0; i < 2; i++)
		for (size_t j = 0; j < MIN(search->matches[i].count, 4); j++)
			if (measure(search->elf, tables,
				    function_at(tables,
						search->matches[i].items[j]),
				    &each) &&
			    each.size > out->size)
				*out = each;
	return out->size;
}

static bool find_common(struct search *search, struct unwind_tables *tables,
			struct exported *out)
{
	int lookups = MAX_LOOKUPS;

	vec_for_each(first, &search->matches[0]) {
		vec_for_each(second, &search->matches[1]) {
			uint64_t start;

			if (*second - *first + MAX_DISTANCE >=
				    2ULL * MAX_DISTANCE ||
			    lookups-- <= 0)
				continue;
			start = function_at(tables, *first);
			if (is_same_function(start,
					     function_at(tables, *second)))
				return measure(search->elf, tables, start, out);
		}
	}
	return false;
}

bool binary_search_user_of(struct elf_file *elf, struct unwind_tables *tables,
			   const char *const texts[2], struct exported *out)
{
	struct search search = { elf,
				 (uint32_t)elf_tables_dynamic(elf, DT_PLTGOT) };
	const struct elf_section *got = elf_section(elf, ".got.plt");
	uint64_t address;
	bool is_found;

	if (!tables || !arch_ops_find(elf_file_info(elf)->isa))
		return false;
	if (!search.got && got)
		search.got = (uint32_t)got->address;
	for (size_t i = 0; i < 2; i++) {
		if (!binary_search_text(elf, texts[i], strlen(texts[i]) + 1,
					&address))
			return false;
		search.texts[i] = (uint32_t)address;
	}
	search.code = code_reader_new(elf, 0);
	elf_for_each_segment(segment, elf)
		if (elf_segment_is_code(segment))
			search_segment(&search, segment);
	is_found = BINARY_SEARCH_KNOWS_X86 &&
				   arch_ops_find(elf_file_info(elf)->isa)
					   ->has_unaligned_code ?
			   find_largest(&search, tables, out) :
			   find_common(&search, tables, out);
	code_reader_free(search.code);
	vec_free(&search.matches[0]);
	vec_free(&search.matches[1]);
	return is_found;
}

/* Position-independent MIPS code calls through a register that it has just made up. */
static bool is_call_of(const struct insn_decoder *decoder,
		       struct code_reader *code, uint32_t at, uint32_t callee)
{
	struct insn insn = decode(decoder, code, at);

	if (insn.flow == FLOW_CALL)
		return insn_bytes_at(decoder, insn.target) == callee;
	return decoder->gp && insn.op == OP_ADD && insn.dst == insn.src &&
	       (uint16_t)(insn.imm & ~1) == (uint16_t)callee;
}

bool binary_search_caller(struct elf_file *elf, struct unwind_tables *tables,
			  uint64_t least_bytes, struct exported *function)
{
	const struct insn_decoder *decoder = arch_ops_decoder(elf);
	struct code_reader *code = code_reader_new(elf, 0);
	uint32_t callee = (uint32_t)function->address;
	int lookups = MAX_LOOKUPS;

	function->size = 0;
	/* It tries every address, in each mode, and callers mostly lie after their callees. */
	for (uint32_t i = 0; decoder && i < 2 * MAX_CALL_DISTANCE && lookups &&
			     function->size < least_bytes;
	     i++) {
		uint32_t at = i < MAX_CALL_DISTANCE ?
				      callee + i :
				      callee + MAX_CALL_DISTANCE - i;
		uint64_t offset;

		if (insn_bytes_at(decoder, at) % decoder->code_align ||
		    !is_call_of(decoder, code, at, callee))
			continue;
		lookups--;
		if (!elf_file_offset_of(elf, insn_bytes_at(decoder, at),
					&offset) ||
		    !measure(elf, tables, function_at(tables, offset),
			     function))
			function->size = 0;
	}
	code_reader_free(code);
	return function->size >= least_bytes;
}

/* The last jump to the start of another function, or 0. */
static uint64_t tail_callee(struct elf_file *elf, struct unwind_tables *tables,
			    const struct exported *function)
{
	const struct insn_decoder *decoder = arch_ops_decoder(elf);
	struct code_reader *code = code_reader_new(elf, 0);
	uint64_t size = MIN(function->size, MAX_POOL_BYTES), found = 0, offset;
	struct insn insn;

	for (uint32_t at = 0; decoder && at < size; at += insn.size) {
		insn = decode(decoder, code, (uint32_t)function->address + at);
		if (insn.flow == FLOW_JUMP && insn.condition == ALWAYS &&
		    elf_file_offset_of(elf, insn.target, &offset) &&
		    function_at(tables, offset) == offset)
			found = offset;
	}
	code_reader_free(code);
	return found;
}

bool binary_search_tail_callee(struct elf_file *elf,
			       struct unwind_tables *tables,
			       const struct exported *one,
			       const struct exported *other,
			       struct exported *out)
{
	uint64_t start = tables ? tail_callee(elf, tables, one) : 0;

	return start && start == tail_callee(elf, tables, other) &&
	       measure(elf, tables, start, out);
}
