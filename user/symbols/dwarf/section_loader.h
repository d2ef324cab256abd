/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DWARF sections of one file, unpacked into memory for libdw. */
#ifndef EHPROF_SYMBOLS_DWARF_SECTION_LOADER_H
#define EHPROF_SYMBOLS_DWARF_SECTION_LOADER_H

#include <elfutils/libdw.h>

#include "ehprof/unwind/cursor.h"
#include "elf/elf_file.h"
#include "symbols/dwarf/memory_limit.h"

enum debug_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_RNGLISTS,
	DEBUG_RANGES,
	DEBUG_ADDR,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	NR_DEBUG_SECTIONS
};

struct dwarf_sections {
	Dwarf *dwarf;
	Elf *elf;
	unsigned char *bytes;
	size_t size;
	bool is_big_endian;
	struct memory_limit *budget;
	struct {
		size_t offset, size;
	} parts[NR_DEBUG_SECTIONS];
};

/* Needs @elf no more once it returns. @suffix is "", or ".dwo". */
struct error *section_loader_open(struct elf_file *elf, const char *suffix,
				  struct memory_limit *budget,
				  struct dwarf_sections **out);
/* Copies @parts, the bytes of each enum debug_section, which come from @whole. */
struct error *section_loader_from_parts(const struct ehprof_cursor *parts,
					const char *suffix,
					const struct dwarf_sections *whole,
					struct dwarf_sections **out);
void section_loader_free(struct dwarf_sections *sections);

struct ehprof_cursor section_cursor(const struct dwarf_sections *sections,
				    enum debug_section section,
				    uint64_t offset);
/* Moves forward to a place that libdw gave, if it lies in the section. */
bool cursor_seek(struct ehprof_cursor *cursor, const unsigned char *to);

/* NULL if there is none. */
const char *entry_text(Dwarf_Die *die, unsigned int name);
/* A constant, an index or a section offset as it stands, with no base added. */
bool section_attribute(const struct dwarf_sections *sections, Dwarf_Die *die,
		       unsigned int name, uint64_t *value);

#endif
