// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One compilation unit, whose functions and lines are read on first use. libdw
 * cannot be given a limit, so what it is about to allocate is paid for first.
 */
#if WITH_DWARF
#include "symbols/dwarf/unit.h"

#include <dwarf.h>

#define MAX_DEPTH 512
#define MAX_ATTRIBUTES 128

/* Bytes that libdw allocates for each, on a 64-bit machine. */
#define UNIT_COST 1024
#define SPLIT_FILE_COST 8192
#define ABBREVIATION_COST 80
#define FILE_COST 128
#define ROW_COST 56
/* While it sorts them it needs as much again, and a row can take one byte. */
#define LINE_BYTE_PEAK 128

/*
 * Pays for the unit's abbreviations up to that with code @last, as libdw reads
 * them, or for all of them if @last is 0.
 */
static bool pay_for_abbreviations(const struct dwarf_sections *sections,
				  Dwarf_Die *top, uint64_t last)
{
	uint64_t count = 0, code;
	struct ehprof_cursor table;
	Dwarf_Off offset;
	Dwarf_Die same;

	if (!dwarf_cu_die(top->cu, &same, NULL, &offset, NULL, NULL, NULL,
			  NULL))
		return false;
	table = section_cursor(sections, DEBUG_ABBREV, offset);
	while ((code = cursor_uleb(&table))) {
		uint64_t name, form;
		int attributes = 0;

		cursor_uleb(&table); /* the tag */
		cursor_u8(&table); /* whether it has children */
		do {
			name = cursor_uleb(&table);
			form = cursor_uleb(&table);
			if (form == DW_FORM_implicit_const)
				cursor_uleb(&table);
			if (++attributes > MAX_ATTRIBUTES)
				return false;
		} while (name || form);
		count++;
		if (code == last)
			break;
	}
	return memory_limit_take(sections->budget, count * ABBREVIATION_COST);
}

bool unit_admit(const struct dwarf_sections *sections, Dwarf_Die *top)
{
	struct ehprof_cursor entry =
		section_cursor(sections, DEBUG_INFO, dwarf_dieoffset(top));

	return memory_limit_take(sections->budget, UNIT_COST) &&
	       pay_for_abbreviations(sections, top, cursor_uleb(&entry));
}

static bool load_lines(struct unit *unit, const struct dwarf_sections *sections)
{
	size_t nr_rows = 0, nr_files = 0, offset_size = 4;
	uint64_t offset, size, kept;
	struct ehprof_cursor program;
	Dwarf_Lines *lines;

	if (!section_attribute(sections, &unit->top, DW_AT_stmt_list, &offset))
		return true;
	program = section_cursor(sections, DEBUG_LINE, offset);
	size = cursor_unsigned(&program, 4);
	if (size == UINT32_MAX) {
		offset_size = 8;
		size = cursor_unsigned(&program, offset_size);
	}
	if (size > cursor_left(&program))
		return true;
	program.end = program.pos + size;
	size *= LINE_BYTE_PEAK;
	if (!memory_limit_take(sections->budget, size))
		return false;
	discarded_lines_move(sections, program, offset_size);
	if (dwarf_getsrclines(&unit->top, &lines, &nr_rows) ||
	    dwarf_getsrcfiles(&unit->top, &unit->files, &nr_files))
		unit->files = NULL;
	kept = (uint64_t)nr_rows * ROW_COST + (uint64_t)nr_files * FILE_COST;
	memory_limit_return(sections->budget, (size_t)(size - MIN(size, kept)));
	return true;
}

/* Returns the scope that the entry's children lie in. */
static uint32_t visit(struct unit *unit, const struct split *split,
		      Dwarf_Die *die, uint32_t around)
{
	uint32_t number = (uint32_t)unit->scopes.count;
	size_t nr_ranges = unit->ranges.all.count;
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_subprogram)
		around = NO_SCOPE;
	else if (tag != DW_TAG_inlined_subroutine || around == NO_SCOPE)
		return around;
	if (split)
		dwo_add_ranges(split, &unit->ranges, die, number);
	else
		ranges_add_entry(&unit->ranges, die, number);
	/* An empty range pays for a call that has code only in its callees. */
	if (unit->ranges.all.count == nr_ranges &&
	    (around == NO_SCOPE || !ranges_add(&unit->ranges, 0, 0, number)))
		return NO_SCOPE;
	vec_push(&unit->scopes,
		 (struct scope){ (uint32_t)dwarf_dieoffset(die), around });
	return number;
}

/*
 * Moves to the next entry in the file, and returns its depth, or 0 at the end.
 * Asking libdw for a parent's sibling would read the children over again.
 */
static size_t next_entry(const struct dwarf_sections *sections, Dwarf_Die *die,
			 size_t depth)
{
	struct ehprof_cursor info = section_cursor(sections, DEBUG_INFO, 0);
	const unsigned char *start = info.pos;
	Dwarf_CU *unit = die->cu;
	Dwarf_Die next;
	int result;

	if (depth + 1 < MAX_DEPTH && !dwarf_child(die, &next)) {
		*die = next;
		return depth + 1;
	}
	result = depth ? dwarf_siblingof(die, &next) : -1;
	if (!result) {
		*die = next;
		return depth;
	}
	if (result < 0 || !next.addr)
		return 0;
	/* That was the address of the null entry that ends the level. */
	for (info.pos = next.addr; depth && info.pos < info.end && !*info.pos;
	     info.pos++)
		depth--;
	if (!depth ||
	    !dwarf_offdie(sections->dwarf, (Dwarf_Off)(info.pos - start),
			  die) ||
	    die->cu != unit)
		return 0;
	return depth;
}

static bool load_scopes(struct unit *unit,
			const struct dwarf_sections *sections,
			const struct split *split)
{
	Dwarf_Die die = split ? split->top : unit->top;
	uint32_t around[MAX_DEPTH] = { NO_SCOPE };
	size_t depth = 0;

	if (!pay_for_abbreviations(sections, &die, 0))
		return false;
	unit->entries = sections->dwarf;
	unit->producer = entry_text(&die, DW_AT_producer);
	unit->ranges.budget = sections->budget;
	while (!unit->ranges.full &&
	       (depth = next_entry(sections, &die, depth)))
		around[depth] = visit(unit, split, &die, around[depth - 1]);
	if (unit->ranges.full) {
		vec_free(&unit->ranges.all);
		vec_free(&unit->scopes);
		return false;
	}
	ranges_finish(&unit->ranges);
	return true;
}

static struct error *out_of_budget(const struct dwarf_sections *sections,
				   const char *path)
{
	return error_new("part of the DWARF in %s needs more memory than %s",
			 path, memory_limit_describe(sections->budget));
}

struct error *unit_load(struct unit *unit,
			const struct dwarf_sections *sections,
			struct package *package,
			const struct debug_file_search *search,
			const char *path)
{
	bool is_split = dwo_is_skeleton(&unit->top);
	struct split split;

	unit->is_loaded = true;
	if (!load_lines(unit, sections) ||
	    (is_split && !memory_limit_take(sections->budget, SPLIT_FILE_COST)))
		return out_of_budget(sections, path);
	if (is_split) {
		TRY(dwo_open(&split, package, search, path, sections,
			     &unit->top));
		sections = unit->split_sections = split.sections;
	}
	if (!load_scopes(unit, sections, is_split ? &split : NULL))
		return out_of_budget(sections, path);
	return NULL;
}

void unit_free(struct unit *unit)
{
	section_loader_free(unit->split_sections);
	vec_free(&unit->scopes);
	vec_free(&unit->ranges.all);
}
#endif
