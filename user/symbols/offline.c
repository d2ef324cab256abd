// SPDX-License-Identifier: GPL-2.0-or-later
/* Names a finished profile's addresses from files on this machine. */
#include "symbols/offline.h"

#include "symbols/finder.h"
#include "symbols/kernel.h"
#include "symbols/symtab.h"
#include "util/text.h"

struct place {
	uint32_t build; /* the string of its id, else of its file */
	uint32_t mapping, location;
	uint64_t address;
};

/* One build, open. */
struct program {
	struct profile *profile;
	struct finder finder;
	struct object *obj;
	struct symbols *syms;

	/* The ELF address where @anchored starts, if it needs no offset. */
	const struct profile_mapping *anchored;
	bool has_anchor;
	uint64_t anchor, section_size;
};

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->build != b->build)
		return COMPARE(a->build, b->build);
	if (a->mapping != b->mapping)
		return COMPARE(a->mapping, b->mapping);
	return COMPARE(a->address, b->address);
}

/* The part of a module's mapping after the prefix, or NULL. */
static const char *module_of(const char *file)
{
	return text_starts_with(file, KERNEL_MODULE_FILE) ?
		       file + strlen(KERNEL_MODULE_FILE) :
		       NULL;
}

/* What the mapping's file would be called on disk. */
static char *path_of(const char *file)
{
	const char *module = module_of(file);

	if (module)
		return xasprintf("%.*s.ko", (int)strcspn(module, ":"), module);
	return xstrdup(strcmp(file, KERNEL_IMAGE_FILE) ? file : "vmlinux");
}

static bool find_text_start(struct object *obj, uint64_t *address)
{
	AUTO_BUF struct buf name = { 0 };
	struct symbol_tables tables;
	struct table_reader reader;
	Elf64_Sym sym;

	if (!obj || !layout_symbol_tables(obj, SHT_SYMTAB, &tables))
		return false;
	layout_read_symbols(&reader, obj, tables.symbols);
	while (layout_next_symbol(&reader, &sym)) {
		if (ELF64_ST_BIND(sym.st_info) == STB_GLOBAL && !sym.st_size &&
		    symtab_read_name(obj, tables.names, sym.st_name, &name) &&
		    !strcmp(name.data, "_stext")) {
			*address = sym.st_value;
			return true;
		}
	}
	return false;
}

static bool anchor_kernel(struct program *program)
{
	struct object *debug_file;
	bool found;

	if (find_text_start(program->obj, &program->anchor))
		return true;
	debug_file = finder_debug_file(&program->finder, program->obj);
	found = find_text_start(debug_file, &program->anchor);
	object_free(debug_file);
	return found;
}

static bool anchor_module(struct program *program, const char *module)
{
	AUTO_FREE uint64_t *placed = layout_place_sections(program->obj);
	const char *colon = strchr(module, ':');
	const struct object_section *section =
		object_section(program->obj, colon ? colon + 1 : ".text");

	if (!section)
		return false;
	program->anchor = placed[section->index];
	program->section_size = section->size;
	return program->anchor;
}

/*
 * ehprof's mappings start at a segment's own address. That matters for a debug
 * file, whose file offsets are not the program's.
 */
static bool anchor_segment(struct program *program,
			   const struct profile_mapping *mapping)
{
	const struct object_info *info = object_info(program->obj);

	program->anchor = mapping->start;
	for (size_t i = 0; i < info->nr_segments; i++) {
		if (layout_is_code(&info->segments[i]) &&
		    info->segments[i].address == mapping->start)
			return true;
	}
	return false;
}

static bool elf_address(struct program *program,
			const struct profile_mapping *mapping, uint64_t address,
			uint64_t *out)
{
	const char *file = profile_string(program->profile, mapping->file);
	uint64_t offset = address - mapping->start;

	if (address < mapping->start)
		return false;
	if (program->anchored != mapping) {
		program->anchored = mapping;
		if (module_of(file))
			program->has_anchor =
				anchor_module(program, module_of(file));
		else if (!strcmp(file, KERNEL_IMAGE_FILE))
			program->has_anchor = anchor_kernel(program);
		else
			program->has_anchor = anchor_segment(program, mapping);
	}
	if (program->has_anchor) {
		*out = program->anchor + offset;
		/* The kernel orders a module's sections in its own way. */
		return !module_of(file) || offset < program->section_size;
	}
	return profile_mapping_kind(file) == FRAME_NATIVE &&
	       layout_has_code(program->obj) &&
	       object_address_of(program->obj, mapping->file_offset + offset,
				 out);
}

/* A profile that went to Pyroscope has "file+0xoffset" as a function. */
static bool is_named(const struct profile *profile, uint32_t index)
{
	const struct profile_location *location =
		&profile->locations.items[index];
	char unnamed[PROFILE_UNNAMED_SIZE];
	uint32_t function;

	if (!location->nr_lines)
		return false;
	function = profile->lines.items[location->first_line].function;
	function = profile->functions.items[function].name;
	return function &&
	       strcmp(profile_string(profile, function),
		      profile_unnamed(profile, index, unnamed)) != 0;
}

static void set_frames(struct profile *profile, uint32_t index,
		       const struct source_frame *frames, size_t count)
{
	struct profile_location *location = &profile->locations.items[index];
	struct profile_mapping *mapping =
		&profile->mappings.items[location->mapping];

	profile_rename(profile, index, frames, count);
	mapping->has_functions = true;
	if (frames->file)
		mapping->has_files = mapping->has_lines = mapping->has_inlines =
			true;
}

static void name_place(struct program *program, const struct place *place,
		       struct offline_outcome *outcome)
{
	struct profile *profile = program->profile;
	bool named = is_named(profile, place->location);
	const struct source_frame *frames = NULL;
	uint64_t address;
	size_t count = 0;

	if (program->syms &&
	    elf_address(program, &profile->mappings.items[place->mapping],
			place->address, &address))
		count = symbols_find_address(program->syms, address, &frames);
	/* A name that is there gives way only to one that comes with lines. */
	if (count && (!named || frames->file)) {
		set_frames(profile, place->location, frames, count);
		outcome->nr_improved++;
	} else if (!named) {
		outcome->nr_unnamed++;
	}
}

static struct offline_outcome name_build(struct profile *profile,
					 const struct symbols_options *opts,
					 const struct place *places,
					 size_t count)
{
	const struct profile_mapping *mapping =
		&profile->mappings.items[places->mapping];
	struct offline_outcome outcome = {
		.file = profile_string(profile, mapping->file),
		.identity = profile_string(profile, mapping->build_id),
		.nr_addresses = count,
	};
	AUTO_FREE char *path = path_of(outcome.file);
	struct program program = { .profile = profile };

	finder_init(&program.finder, opts, NULL, NULL);
	if (*outcome.identity)
		program.obj =
			finder_program(&program.finder, outcome.identity, path);
	if (program.obj)
		finder_warn(&program.finder, symbols_new(program.obj, NULL,
							 opts, &program.syms));
	outcome.found = program.syms;
	for (size_t i = 0; i < count; i++)
		name_place(&program, &places[i], &outcome);
	symbols_free(program.syms);
	object_free(program.obj);
	finder_free(&program.finder);
	return outcome;
}

void offline_name(struct profile *profile, const struct symbols_options *opts,
		  struct offline_outcomes *outcomes)
{
	AUTO_VEC VEC(struct place) places = { 0 };

	for (uint32_t i = 1; i < profile->locations.count; i++) {
		const struct profile_location *at =
			&profile->locations.items[i];
		const struct profile_mapping *mapping =
			&profile->mappings.items[at->mapping];

		if (at->mapping &&
		    (at->kind == FRAME_NATIVE || at->kind == FRAME_KERNEL))
			vec_push(&places,
				 (struct place){ mapping->build_id ?
							 mapping->build_id :
							 mapping->file,
						 at->mapping, i, at->address });
	}
	/* One build at a time, so that only its DWARF is in memory. */
	vec_sort(&places, compare_places);
	for (size_t first = 0, end = 0; first < places.count; first = end) {
		while (end < places.count &&
		       places.items[end].build == places.items[first].build)
			end++;
		vec_push(&outcomes->all,
			 name_build(profile, opts, &places.items[first],
				    end - first));
	}
}
