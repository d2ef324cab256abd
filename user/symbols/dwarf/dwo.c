// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Split DWARF. libdw joins a skeleton to its .dwo file only by opening the path
 * itself, so the two are read apart, and the addresses are joined here.
 */
#if WITH_DWARF
#include "symbols/dwarf/dwo.h"

#include <dwarf.h>

static const char *file_of(Dwarf_Die *skeleton)
{
	return entry_text(skeleton, DW_AT_dwo_name) ?:
		       entry_text(skeleton, DW_AT_GNU_dwo_name);
}

bool dwo_is_skeleton(Dwarf_Die *unit)
{
	return file_of(unit);
}

static uint64_t unit_id(const struct dwarf_sections *sections, Dwarf_Die *top)
{
	uint64_t id = 0;

	if (!section_attribute(sections, top, DW_AT_GNU_dwo_id, &id))
		dwarf_cu_info(top->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

struct attempt {
	struct split *split;
	struct error *err;
};

/* Frees the sections unless they have the unit. */
static bool find_unit(struct split *split)
{
	Dwarf_CU *unit = NULL;

	while (split->sections &&
	       !dwarf_get_units(split->sections->dwarf, unit, &unit, NULL, NULL,
				&split->top, NULL)) {
		if (split->top.addr &&
		    unit_id(split->sections, &split->top) == split->id)
			return true;
	}
	section_loader_free(TAKE(split->sections));
	return false;
}

static bool accept_file(struct elf_file *candidate, void *context)
{
	struct attempt *attempt = context;
	struct split *split = attempt->split;

	error_free(attempt->err);
	attempt->err = section_loader_open(
		candidate, ".dwo", split->program->budget, &split->sections);
	return attempt->err || find_unit(split);
}

static struct error *try_package(struct split *split,
				 const struct package *package,
				 const char *path)
{
	TRY(error_context(dwp_extract(package, split->id, &split->sections),
			  "cannot use part of the .dwp file of %s", path));
	find_unit(split);
	return NULL;
}

struct error *dwo_open(struct split *split, struct package *package,
		       const struct debug_file_search *search, const char *path,
		       const struct dwarf_sections *program,
		       Dwarf_Die *skeleton)
{
	struct attempt attempt = { .split = split };
	const char *name = file_of(skeleton);

	*split = (struct split){ .program = program,
				 .id = unit_id(program, skeleton) };
	dwarf_cu_info(skeleton->cu, &split->version, NULL, NULL, NULL, NULL,
		      &split->address_size, &split->offset_size);
	split->address_size = MIN(split->address_size, sizeof(uint64_t));
	dwarf_lowpc(skeleton, &split->base);
	section_attribute(program, skeleton,
			  split->version < 5 ? DW_AT_GNU_addr_base :
					       DW_AT_addr_base,
			  &split->addresses_offset);
	section_attribute(program, skeleton, DW_AT_GNU_ranges_base,
			  &split->ranges_offset);

	TRY(try_package(split, package, path));
	if (split->sections)
		return NULL;
	elf_file_free(debug_file_find_companion(
		search, path, entry_text(skeleton, DW_AT_comp_dir), name, "",
		accept_file, &attempt));
	if (attempt.err || split->sections)
		return attempt.err;
	TRY(dwp_open(package, search, path, split->id, program->budget));
	TRY(try_package(split, package, path));
	if (split->sections)
		return NULL;
	if (package->is_unusable)
		return error_new("cannot use the .dwp file of %s", path);
	return error_new(
		"cannot find %s or a .dwp file with the lines and inlined frames of %s",
		name, path);
}

/* 0, which no range starts at, if there is none. */
static uint64_t address_at(const struct split *split, uint64_t index)
{
	struct ehprof_cursor cursor = section_cursor(
		split->program, DEBUG_ADDR,
		split->addresses_offset + index * split->address_size);

	return cursor_unsigned(&cursor, split->address_size);
}

/* DWARF 4, section 2.17.3. The list stays in the program. */
static void add_old_list(const struct split *split, struct ranges *ranges,
			 uint64_t offset, uint32_t owner)
{
	struct ehprof_cursor list = section_cursor(
		split->program, DEBUG_RANGES, split->ranges_offset + offset);
	uint64_t selector = split->address_size == 4 ? UINT32_MAX : UINT64_MAX;
	uint64_t base = split->base;

	for (;;) {
		uint64_t start = cursor_unsigned(&list, split->address_size);
		uint64_t end = cursor_unsigned(&list, split->address_size);

		if (list.failed || (!start && !end))
			return;
		if (start == selector) {
			base = end;
			start = end = 0;
		}
		if (!ranges_add(ranges, base + start, base + end, owner))
			return;
	}
}

/* DWARF 5, section 2.17.3. A .dwo file has no entry with a plain address. */
static void add_list(const struct split *split, struct ranges *ranges,
		     uint64_t offset, uint32_t owner)
{
	struct ehprof_cursor list =
		section_cursor(split->sections, DEBUG_RNGLISTS, offset);
	uint64_t base = split->base, start, end;

	do {
		switch (cursor_u8(&list)) {
		case DW_RLE_base_addressx:
			base = address_at(split, cursor_uleb(&list));
			start = end = 0;
			break;
		case DW_RLE_startx_endx:
			start = address_at(split, cursor_uleb(&list));
			end = address_at(split, cursor_uleb(&list));
			break;
		case DW_RLE_startx_length:
			start = address_at(split, cursor_uleb(&list));
			end = start + cursor_uleb(&list);
			break;
		case DW_RLE_offset_pair:
			start = base + cursor_uleb(&list);
			end = base + cursor_uleb(&list);
			break;
		default:
			return;
		}
	} while (!list.failed && ranges_add(ranges, start, end, owner));
}

/* The offsets of the lists follow the section's one header. */
static uint64_t list_offset(const struct split *split, uint64_t index)
{
	uint64_t table = split->offset_size == 4 ? 12 : 20;
	struct ehprof_cursor entry =
		section_cursor(split->sections, DEBUG_RNGLISTS,
			       table + index * split->offset_size);
	uint64_t offset = cursor_unsigned(&entry, split->offset_size);

	return entry.failed ? UINT64_MAX : table + offset;
}

static bool is_address_index(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	unsigned int form = dwarf_whatform(dwarf_attr(die, name, &attribute));

	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

void dwo_add_ranges(const struct split *split, struct ranges *ranges,
		    Dwarf_Die *die, uint32_t owner)
{
	Dwarf_Attribute attribute;
	uint64_t low, high, list;

	if (is_address_index(die, DW_AT_low_pc) &&
	    section_attribute(split->sections, die, DW_AT_low_pc, &low) &&
	    section_attribute(split->sections, die, DW_AT_high_pc, &high)) {
		low = address_at(split, low);
		high = is_address_index(die, DW_AT_high_pc) ?
			       address_at(split, high) :
			       low + high;
		ranges_add(ranges, low, high, owner);
		return;
	}
	if (!section_attribute(split->sections, die, DW_AT_ranges, &list))
		return;
	if (dwarf_whatform(dwarf_attr(die, DW_AT_ranges, &attribute)) ==
	    DW_FORM_rnglistx)
		list = list_offset(split, list);
	if (split->version < 5)
		add_old_list(split, ranges, list, owner);
	else
		add_list(split, ranges, list, owner);
}
#endif
