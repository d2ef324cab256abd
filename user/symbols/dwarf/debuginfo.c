// SPDX-License-Identifier: GPL-2.0-or-later
/* Files, lines and inlined frames from DWARF. */
#include "symbols/dwarf/debuginfo.h"

#if WITH_DWARF
#include <dwarf.h>

#include "symbols/dwarf/dwz.h"
#include "symbols/dwarf/unit.h"

/* Missing from older versions of dwarf.h. */
#define AT_GNU_DISCRIMINATOR 0x2136
#define MAX_ORIGINS 8

struct debuginfo {
	const struct debug_file_search *search;
	char *path;
	struct memory_limit budget;
	struct dwarf_sections *sections, *supplement;
	struct package package;
	bool has_odd_rows;
	VEC(struct unit) units;
	/* Inverted, so that of units which share code the first is found. */
	struct ranges unit_numbers;
};

/* .debug_aranges would be quicker to read, but clang leaves it out. */
static bool index_units(struct debuginfo *info)
{
	struct ranges *numbers = &info->unit_numbers;
	struct unit unit = { 0 };
	Dwarf_CU *next = NULL;

	numbers->budget = &info->budget;
	while (!numbers->full &&
	       !dwarf_get_units(info->sections->dwarf, next, &next, NULL, NULL,
				&unit.top, NULL)) {
		size_t nr_ranges = numbers->all.count;

		if (!unit.top.addr || !unit_admit(info->sections, &unit.top))
			return false;
		ranges_add_entry(numbers, &unit.top,
				 ~(uint32_t)info->units.count);
		if (numbers->all.count > nr_ranges)
			vec_push(&info->units, unit);
	}
	ranges_finish(numbers);
	return !numbers->full;
}

static struct error *load(struct debuginfo *info, struct elf_file *elf)
{
	TRY(dwz_open(info->search, elf, &info->budget, &info->supplement));
	TRY(section_loader_open(elf, "", &info->budget, &info->sections));
	if (info->supplement)
		dwarf_setalt(info->sections->dwarf, info->supplement->dwarf);
	if (!index_units(info))
		return error_new(
			"the DWARF in %s is corrupt, or needs more memory than %s",
			info->path, memory_limit_describe(&info->budget));
	return NULL;
}

struct error *debuginfo_new(const struct debug_file_search *search,
			    struct elf_file *elf, struct debuginfo **out)
{
	struct debuginfo *info = xcalloc(1, sizeof(*info));
	struct error *err;

	info->search = search;
	info->path = xstrdup(elf_file_info(elf)->path);
	info->has_odd_rows = elf_file_info(elf)->machine == EM_MIPS;
	memory_limit_init(&info->budget, search->opts->dwarf_max_bytes,
			  debug_file_is_for_process(search));
	err = load(info, elf);
	if (err)
		debuginfo_free(info);
	else
		*out = info;
	return err;
}

void debuginfo_free(struct debuginfo *info)
{
	if (!info)
		return;
	vec_for_each(unit, &info->units)
		unit_free(unit);
	vec_free(&info->units);
	vec_free(&info->unit_numbers.all);
	dwp_close(&info->package);
	section_loader_free(info->sections);
	section_loader_free(info->supplement);
	memory_limit_return(&info->budget, info->budget.used);
	free(info->path);
	free(info);
}

size_t debuginfo_footprint(const struct debuginfo *info)
{
	return info ? info->budget.used : 0;
}

static uint32_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr(die, name, &attribute), &value))
		return 0;
	return (uint32_t)value;
}

/* Some versions of libdw look for DWARF 5's supplement in the file itself. */
static bool follow(const struct debuginfo *info, Dwarf_Attribute *reference,
		   Dwarf_Die *die)
{
	unsigned int form = dwarf_whatform(reference);
	struct ehprof_cursor cursor =
		section_cursor(info->sections, DEBUG_INFO, 0);
	uint64_t offset;

	if (form != DW_FORM_ref_sup4 && form != DW_FORM_ref_sup8)
		return dwarf_formref_die(reference, die);
	if (!info->supplement || !cursor_seek(&cursor, reference->valp))
		return false;
	offset = cursor_unsigned(&cursor, form == DW_FORM_ref_sup4 ? 4 : 8);
	return dwarf_offdie(info->supplement->dwarf, offset, die);
}

/* What the entry does not say, its abstract origin or declaration does. */
static void describe_function(const struct debuginfo *info, Dwarf_Die die,
			      struct debuginfo_frame *frame)
{
	const char *linkage_name = NULL, *name = NULL;
	Dwarf_Attribute attribute;

	for (int i = 0; i < MAX_ORIGINS; i++) {
		if (!linkage_name)
			linkage_name = entry_text(&die, DW_AT_linkage_name);
		if (!linkage_name)
			linkage_name =
				entry_text(&die, DW_AT_MIPS_linkage_name);
		if (!name)
			name = entry_text(&die, DW_AT_name);
		if (!frame->start_line)
			frame->start_line = number_of(&die, DW_AT_decl_line);
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
		    !dwarf_attr(&die, DW_AT_specification, &attribute))
			break;
		if (!follow(info, &attribute, &die))
			break;
	}
	frame->name = linkage_name ? linkage_name : name;
}

static void describe_call(struct unit *unit, Dwarf_Die *die,
			  struct debuginfo_frame *caller)
{
	if (unit->files && dwarf_hasattr(die, DW_AT_call_file))
		caller->file = dwarf_filesrc(unit->files,
					     number_of(die, DW_AT_call_file),
					     NULL, NULL);
	caller->line = number_of(die, DW_AT_call_line);
	caller->column = number_of(die, DW_AT_call_column);
	caller->discriminator = number_of(die, AT_GNU_DISCRIMINATOR);
}

static void describe_line(struct unit *unit, uint64_t address,
			  struct debuginfo_frame *frame)
{
	Dwarf_Line *row = unit->files ? dwarf_getsrc_die(&unit->top, address) :
					NULL;
	int line = 0, column = 0;

	if (!row)
		return;
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	dwarf_linediscriminator(row, &frame->discriminator);
	frame->file = dwarf_linesrc(row, NULL, NULL);
	frame->line = (uint32_t)line;
	frame->column = (uint32_t)column;
}

static struct unit *unit_at(struct debuginfo *info, uint64_t address)
{
	struct unit *unit;
	uint32_t inverted;

	if (!info || !ranges_find(&info->unit_numbers, address, &inverted))
		return NULL;
	unit = &info->units.items[~inverted];
	if (!unit->is_loaded) {
		struct error *err = unit_load(unit, info->sections,
					      &info->package, info->search,
					      info->path);

		/* Alone, a line of an inlined function would seem its caller's. */
		if (err)
			unit->files = NULL;
		debug_file_warn(info->search, err);
	}
	return unit;
}

size_t debuginfo_find(struct debuginfo *info, uint64_t address,
		      struct debuginfo_frame frames[DEBUGINFO_MAX_FRAMES])
{
	struct debuginfo_frame blank = { 0 };
	struct unit *unit;
	size_t count = 0;
	uint32_t number;

	/* MIPS16 code is described at odd addresses. Other code does not mind. */
	address |= info && info->has_odd_rows;
	unit = unit_at(info, address);
	if (!unit)
		return 0;
	blank.folder = entry_text(&unit->top, DW_AT_comp_dir);
	frames[0] = blank;
	describe_line(unit, address, &frames[0]);
	if (!ranges_find(&unit->ranges, address, &number))
		return frames[0].file ? 1 : 0;

	for (;;) {
		const struct scope *scope = &unit->scopes.items[number];
		Dwarf_Die die;

		if (!dwarf_offdie(unit->entries, scope->offset, &die))
			return 0;
		describe_function(info, die, &frames[count++]);
		if (scope->caller == NO_SCOPE)
			return count;
		if (count == DEBUGINFO_MAX_FRAMES)
			return 0;
		frames[count] = blank;
		describe_call(unit, &die, &frames[count]);
		number = scope->caller;
	}
}

const char *debuginfo_producer(struct debuginfo *info, uint64_t address)
{
	const struct unit *unit = unit_at(info, address);

	return unit ? unit->producer : NULL;
}
#else
const char *debuginfo_producer(struct debuginfo *info, uint64_t address)
{
	return NULL;
}

struct error *debuginfo_new(const struct debug_file_search *search,
			    struct elf_file *elf, struct debuginfo **out)
{
	return error_not_built("naming lines and inlined frames", "DWARF");
}

void debuginfo_free(struct debuginfo *info)
{
}

size_t debuginfo_footprint(const struct debuginfo *info)
{
	return 0;
}

size_t debuginfo_find(struct debuginfo *info, uint64_t address,
		      struct debuginfo_frame frames[DEBUGINFO_MAX_FRAMES])
{
	return 0;
}
#endif
