// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds what a stub in the procedure linkage table calls. Linkers order stubs
 * as they like, so the stub's own code says which slot it jumps through.
 */
#include "symbols/plt_names.h"

#include <string.h>

#include "symbols/symtab.h"
#include "util/text.h"

#define MAX_RELOCATION_BYTES (4U << 20)

static uint64_t x86_slot(struct elf_file *obj, uint64_t stub)
{
	static const unsigned char endbr[] = { 0xf3, 0x0f, 0x1e };
	unsigned char code[11] = { 0 };
	size_t at = 0;
	int32_t operand;

	if (!elf_file_read_address(obj, stub, code, sizeof(code)))
		return 0;
	if (!memcmp(code, endbr, sizeof(endbr)))
		at += 4;
	if (code[at] == 0xf2) /* bnd */
		at++;
	if (code[at] != 0xff)
		return 0;
	memcpy(&operand, code + at + 2, sizeof(operand));

	/* jmp *operand(%ebx) */
	if (code[at + 1] == 0xa3)
		return (uint32_t)(layout_dynamic(obj, DT_PLTGOT) + operand);
	if (code[at + 1] != 0x25)
		return 0;
	if (elf_file_info(obj)->isa == EHPROF_ISA_X86_32)
		return (uint32_t)operand;
	return stub + at + 6 + operand;
}

/* Stubs take 16 bytes, or 8 when they cannot bind lazily. */
static uint64_t x86_slot_around(struct elf_file *obj, uint64_t address)
{
	uint64_t slot = x86_slot(obj, address & ~7ULL);

	return slot ? slot : x86_slot(obj, address & ~15ULL);
}

/* [bti c;] adrp x16, page; ldr x17, [x16, #offset]; add; [autia;] br x17 */
static uint64_t arm64_slot(struct elf_file *obj, uint64_t stub,
			   uint64_t address)
{
	uint32_t code[4];
	uint64_t page;

	if (!elf_file_read_address(obj, stub, code, sizeof(code)))
		return 0;
	if (code[0] == 0xd503245f) {
		stub += 4;
		if (!elf_file_read_address(obj, stub, code, sizeof(code)))
			return 0;
	}
	if ((code[0] & 0x9f00001f) != 0x90000010 ||
	    (code[1] & 0xffc003ff) != 0xf9400211 ||
	    address >= stub + (code[3] == 0xd61f0220 ? 16 : 20))
		return 0;
	page = ((code[0] >> 3) & 0x1ffffc) | ((code[0] >> 29) & 3);
	page = (page ^ 0x100000) - 0x100000;
	return (stub & ~0xfffULL) + (page << 12) +
	       ((code[1] >> 10) & 0xfff) * 8ULL;
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, turn = (instruction >> 7) & 0x1e;

	return turn ? value >> turn | value << (32 - turn) : value;
}

/* [bx pc; nop;] add ip, pc, #a; add ip, ip, #b ...; ldr pc, [ip, #c]! */
static uint64_t arm_slot(struct elf_file *obj, uint64_t stub, uint64_t address)
{
	uint32_t code[5], slot;
	size_t at;

	if (!elf_file_read_address(obj, stub, code, sizeof(code)))
		return 0;
	at = (code[0] & 0xffff) == 0x4778;
	if ((code[at] & 0xfffff000) != 0xe28fc000)
		return 0;
	slot = (uint32_t)(stub + at * 4 + 8) + arm_immediate(code[at]);
	for (at++; at < 4 && (code[at] & 0xfffff000) == 0xe28cc000; at++)
		slot += arm_immediate(code[at]);
	if ((code[at] & 0xfffff000) != 0xe5bcf000 ||
	    address >= stub + at * 4 + 4)
		return 0;
	return slot + (code[at] & 0xfff);
}

static uint64_t slot_around(struct elf_file *obj, uint64_t address)
{
	enum ehprof_isa isa = elf_file_info(obj)->isa;
	uint64_t slot = 0;

	if (isa == EHPROF_ISA_X86_64 || isa == EHPROF_ISA_X86_32)
		return x86_slot_around(obj, address);
	for (uint64_t back = 0; back <= 16 && !slot; back += 4) {
		uint64_t stub = (address & ~3ULL) - back;

		if (isa == EHPROF_ISA_ARM64)
			slot = arm64_slot(obj, stub, address);
		else if (isa == EHPROF_ISA_ARM)
			slot = arm_slot(obj, stub, address);
	}
	return slot;
}

static bool in_plt_section(const struct elf_file_info *info, uint64_t address)
{
	for (size_t i = 0; i < info->nr_sections; i++) {
		const struct elf_section *section = &info->sections[i];

		if (address - section->address < section->size &&
		    (text_starts_with(section->name, ".plt") ||
		     !strcmp(section->name, ".iplt")))
			return true;
	}
	return false;
}

static bool find_in_table(struct elf_file *obj, uint64_t table, uint64_t size,
			  uint64_t slot, struct relocation *out)
{
	struct file_range range = { .size = MIN(size, MAX_RELOCATION_BYTES) };
	struct table_reader reader;

	if (!table || !elf_file_offset_of(obj, table, &range.offset))
		return false;
	layout_read_relocations(&reader, obj, range,
				elf_file_info(obj)->is_64bit);
	while (layout_next_relocation(&reader, out)) {
		if (out->offset == slot)
			return true;
	}
	return false;
}

/* The slots of .plt.got are filled by the relocations for data. */
static bool find_among_data(struct elf_file *obj, uint64_t slot,
			    struct relocation *out)
{
	bool wide = elf_file_info(obj)->is_64bit;
	uint64_t table = layout_dynamic(obj, wide ? DT_RELA : DT_REL);
	uint64_t size = layout_dynamic(obj, wide ? DT_RELASZ : DT_RELSZ);
	uint64_t nameless =
		wide ? layout_dynamic(obj, DT_RELACOUNT) * sizeof(Elf64_Rela) :
		       layout_dynamic(obj, DT_RELCOUNT) * sizeof(Elf32_Rel);

	return nameless < size &&
	       find_in_table(obj, table + nameless, size - nameless, slot, out);
}

static bool find_relocation(struct elf_file *obj, uint64_t slot,
			    struct relocation *out)
{
	const struct elf_section *section = elf_section(obj, ".rela.plt");

	if (!section)
		section = elf_section(obj, ".rel.plt");
	if (section ?
		    find_in_table(obj, section->address, section->size, slot,
				  out) :
		    find_in_table(obj, layout_dynamic(obj, DT_JMPREL),
				  layout_dynamic(obj, DT_PLTRELSZ), slot, out))
		return true;
	/* Only a section's name tells such a stub from a tail call. */
	return elf_file_info(obj)->nr_sections &&
	       find_among_data(obj, slot, out);
}

bool plt_find(struct elf_file *obj, uint64_t address, struct buf *name,
	      uint64_t *resolver)
{
	const struct elf_file_info *info = elf_file_info(obj);
	struct relocation relocation;
	struct symbol_tables tables;
	uint32_t implicit;
	Elf64_Sym callee;
	uint64_t slot;

	if (info->nr_sections && !in_plt_section(info, address))
		return false;
	slot = slot_around(obj, address);
	if (!slot || !find_relocation(obj, slot, &relocation))
		return false;
	if (relocation.symbol)
		return layout_symbol_tables(obj, SHT_DYNSYM, &tables) &&
		       layout_symbol(obj, &tables, relocation.symbol,
				     &callee) &&
		       symtab_read_name(obj, tables.names, callee.st_name,
					name);

	buf_truncate(name, 0);
	*resolver = (uint64_t)relocation.addend;
	if (info->is_64bit)
		return true;
	if (!elf_file_read_address(obj, slot, &implicit, sizeof(implicit)))
		return false;
	*resolver = implicit;
	return true;
}
