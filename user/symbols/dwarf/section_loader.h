/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DWARF sections of one file, unpacked into memory for libdw. */
#ifndef EHPROF_SYMBOLS_DWARF_SECTION_LOADER_H
#define EHPROF_SYMBOLS_DWARF_SECTION_LOADER_H

#include <elfutils/libdw.h>

#include "elf/elf_file.h"
#include "symbols/dwarf/memory_limit.h"

enum image_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_RNGLISTS,
	DEBUG_RANGES,
	DEBUG_ADDR,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	NR_IMAGE_SECTIONS
};

/* A read past the end gives 0, and leaves the cursor failed for good. */
struct cursor {
	const unsigned char *at, *end;
	bool failed;
};

struct image {
	Dwarf *dwarf;
	Elf *elf;
	unsigned char *bytes;
	size_t size;
	struct budget *budget;
	struct {
		size_t offset, size;
	} sections[NR_IMAGE_SECTIONS];
};

/* Needs @obj no more once it returns. @suffix is "", or ".dwo". */
struct error *image_new(struct elf_file *obj, const char *suffix,
			struct budget *budget, struct image **out);
/* Copies @parts, which hold each section's bytes. */
struct error *image_from_parts(const struct cursor parts[NR_IMAGE_SECTIONS],
			       const char *suffix, struct budget *budget,
			       struct image **out);
void image_free(struct image *image);

struct cursor image_cursor(const struct image *image,
			   enum image_section section, uint64_t offset);
/* Moves forward to a place that libdw gave, if it lies in the section. */
bool cursor_seek(struct cursor *cursor, const unsigned char *to);
uint64_t cursor_fixed(struct cursor *cursor, size_t size);
uint64_t cursor_uleb(struct cursor *cursor);

/* NULL if there is none. */
const char *entry_text(Dwarf_Die *die, unsigned int name);
/* A constant, an index or a section offset as it stands, with no base added. */
bool image_attribute(const struct image *image, Dwarf_Die *die,
		     unsigned int name, uint64_t *value);

#endif
