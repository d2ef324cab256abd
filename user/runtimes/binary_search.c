// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an interpreter's text, variables and code in a binary that has no symbols. */
#include "runtimes/binary_search.h"

#include <string.h>

#include "arch/insn.h"
#include "elf/elf_tables.h"
#include "util/vec.h"

#define BLOCK_BYTES (16 << 10)
#define MAX_TEXT_SEARCH_BYTES (8u << 20)
#define MAX_IMPORT_SEARCH_BYTES (1u << 20)
#define MAX_GETTER_INSTRUCTIONS 16
#define MIN_COLD_BRANCHES 4
#define ARM_PC 15
#define MIPS_T9 25

static bool search_range(struct elf_file *elf, struct file_range range,
			 const void *bytes, size_t size, uint64_t *address)
{
	AUTO_FREE char *block = xmalloc(BLOCK_BYTES);

	for (uint64_t at = 0; at < range.size; at += BLOCK_BYTES - size) {
		size_t part = (size_t)MIN(range.size - at, BLOCK_BYTES);
		const char *found;

		if (!elf_file_read(elf, range.offset + at, block, part))
			break;
		found = memmem(block, part, bytes, size);
		if (found)
			return elf_file_address_of(
				elf,
				range.offset + at + (size_t)(found - block),
				address);
	}
	return false;
}

bool binary_search_text(struct elf_file *elf, const void *bytes, size_t size,
			uint64_t *address)
{
	const struct elf_section *data = elf_section(elf, ".rodata");
	const struct elf_file_info *info = elf_file_info(elf);
	uint64_t left = MAX_TEXT_SEARCH_BYTES;

	if (data)
		return search_range(
			elf,
			(struct file_range){ data->file_offset,
					     MIN(data->size, left) },
			bytes, size, address);
	/* Constants come after the code. */
	for (size_t i = info->nr_segments; i-- && left;) {
		const struct elf_segment *segment = &info->segments[i];
		struct file_range range = { segment->file_offset,
					    MIN(segment->file_size, left) };

		if (segment->type != PT_LOAD || segment->flags & PF_W)
			continue;
		left -= range.size;
		if (search_range(elf, range, bytes, size, address))
			return true;
	}
	return false;
}

bool binary_search_may_call(struct elf_file *elf, const char *name)
{
	struct file_range names =
		elf_tables_dynamic_range(elf, DT_STRTAB, DT_STRSZ);
	uint64_t address;

	if (!elf_tables_dynamic(elf, DT_NEEDED) ||
	    names.size > MAX_IMPORT_SEARCH_BYTES)
		return true;
	return search_range(elf, names, name, strlen(name) + 1, &address);
}

/* The registers whose values are known. */
struct constants {
	uint32_t known, value[32];
};

static bool value_of(const struct constants *regs, uint8_t reg, uint32_t *value)
{
	*value = regs->value[reg % 32];
	return regs->known & REG_BIT(reg);
}

/* Returns the address that @insn loads a register from, or 0. */
static uint32_t execute(struct elf_file *elf, struct constants *regs,
			const struct insn *insn)
{
	uint32_t result = (uint32_t)insn->imm, source, other, address = 0;
	bool is_known = value_of(regs, insn->src, &source);
	uint8_t target = insn->dst;
	uint64_t word = 0;

	if (insn->op == OP_CONSTANT) {
		is_known = true;
	} else if (insn->op == OP_INSERT) {
		is_known = value_of(regs, insn->dst, &other);
		result |= other & ~insn->target;
	} else if (insn->op == OP_ADD_REG) {
		is_known &= value_of(regs, insn->reg, &other);
		result = source + other;
	} else if (insn->op == OP_ADD) {
		result += source;
	} else if (insn->op == OP_LOAD && is_known) {
		/* If another load follows, this one was from a table of addresses. */
		address = result + source;
		target = insn->reg;
		is_known = elf_file_read_number_at(elf, address, 4, &word);
		result = (uint32_t)word;
	} else {
		is_known = false;
	}
	regs->known &= ~insn->clobbers;
	if (is_known && target < 32) {
		regs->known |= REG_BIT(target);
		regs->value[target] = result;
	}
	return address;
}

/* The decoder has no use for addresses that count from the pc. */
static uint64_t x86_64_variable(struct elf_file *elf,
				const struct exported *getter)
{
	uint8_t code[32];
	size_t size = (size_t)MIN(getter->size, sizeof(code));
	const uint8_t *load;

	if (!elf_file_read_address(elf, getter->address, code, size))
		return 0;
	load = memmem(code, size, "\x48\x8b\x05", 3); /* mov X(%rip),%rax */
	if (!load || load + 7 > code + size)
		return 0;
	return getter->address + (size_t)(load + 7 - code) +
	       (uint64_t)(int32_t)load_u32(load + 3);
}

uint64_t binary_search_variable(struct elf_file *elf,
				const struct exported *getter)
{
	const struct insn_decoder *decoder = arch_ops_decoder(elf);
	enum ehprof_isa isa = elf_file_info(elf)->isa;
	uint32_t at = (uint32_t)getter->address, found = 0;
	struct constants regs = { 0 };
	struct insn insn = insn_blank();
	struct code_reader *code;

	if (BINARY_SEARCH_KNOWS_X86 && isa == EHPROF_ISA_X86_64)
		return x86_64_variable(elf, getter);
	if (!decoder || at != getter->address)
		return 0;
	code = code_reader_new(elf, 0);
	regs.known = isa == EHPROF_ISA_MIPS ? REG_BIT(MIPS_T9) : 0;
	regs.value[MIPS_T9] = at;
	for (int i = 0; i < MAX_GETTER_INSTRUCTIONS; i++, at += insn.size) {
		if (isa == EHPROF_ISA_ARM) {
			regs.known |= REG_BIT(ARM_PC);
			regs.value[ARM_PC] = at & 1 ? at + 3 : at + 8;
		}
		insn = insn_blank();
		decoder->decode(code, at, &insn);
		found = execute(elf, &regs, &insn) ?: found;
		if (insn.flow != FLOW_NEXT)
			break;
	}
	code_reader_free(code);
	return insn.flow == FLOW_RETURN ? found : 0;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* It is where most conditional branches out of the loop lead. */
void binary_search_cold_part(struct elf_file *elf, struct unwind_tables *tables,
			     const struct exported *loop,
			     struct code_ranges *out)
{
	enum ehprof_isa isa = elf_file_info(elf)->isa;
	AUTO_FREE uint8_t *code = NULL;
	AUTO_VEC VEC(uint64_t) targets = { 0 };
	uint64_t start, end, offset;
	size_t inside = 0;

	if (!BINARY_SEARCH_KNOWS_X86 || !tables ||
	    (isa != EHPROF_ISA_X86_64 && isa != EHPROF_ISA_X86_32))
		return;
	code = xmalloc((size_t)loop->size);
	if (!elf_file_read_address(elf, loop->address, code,
				   (size_t)loop->size))
		return;
	for (size_t i = 0; i + 6 <= loop->size; i++) {
		uint64_t target;

		if (code[i] != 0x0f || (code[i + 1] & 0xf0) != 0x80)
			continue;
		target =
			loop->address + i + 6 + (int32_t)load_u32(code + i + 2);
		if (target - loop->address >= loop->size &&
		    elf_file_offset_of(elf, target, &offset))
			vec_push(&targets, target);
	}
	vec_sort(&targets, compare_addresses);
	if (!targets.count ||
	    !unwind_tables_next_fde(tables, targets.items[targets.count / 2],
				    &start, &end))
		return;
	vec_for_each(target, &targets)
		inside += *target >= start && *target < end;
	if (inside >= MIN_COLD_BRANCHES)
		code_ranges_add(out, elf, start, end - start);
}
