// SPDX-License-Identifier: GPL-2.0-or-later
/* Names for the addresses of one binary, from symbols, DWARF or Go's table. */
#include "symbols/symbolizer.h"

#include "symbols/demangle.h"
#include "symbols/go_symbols.h"
#include "symbols/symtab.h"
#include "util/file.h"
#include "util/free_memory.h"
#include "util/text.h"

struct symbolizer {
	struct elf_file *elf;
	struct debug_file_search search;
	struct symtab *full, *exported;
	struct debuginfo *debuginfo;
	struct go_pclntab *go;

	/* The debug file that @full reads its names from, if it does. */
	struct elf_file *names_file;
	struct stat names_status;

	/* What the last lookup lent. */
	VEC(struct source_frame) frames;
	VEC(char *) texts;
	struct buf symbol;
};

static struct symtab *index_symbols(struct symbolizer *syms,
				    struct elf_file *elf, uint32_t type)
{
	if (free_memory_spares(symtab_peak_bytes(elf, type)))
		return symtab_new(elf, type);
	debug_file_warn(
		&syms->search,
		error_new(
			"there is too little free memory for the symbols of %s",
			elf_file_info(syms->elf)->path));
	return NULL;
}

/* Takes @file. */
static void use_names_of(struct symbolizer *syms, struct elf_file *file)
{
	syms->full = index_symbols(syms, file, SHT_SYMTAB);
	if (syms->full && !debug_file_is_in_root(&syms->search, file) &&
	    !fstat(elf_file_fd(file), &syms->names_status)) {
		syms->names_file = file;
		return;
	}
	/* Once the process is gone, there is no way back into its root. */
	if (syms->full && !symtab_keep_names(syms->full)) {
		symtab_free(TAKE(syms->full));
		debug_file_warn(
			&syms->search,
			error_new("cannot keep the names of %s in memory",
				  elf_file_info(file)->path));
	}
	elf_file_free(file);
}

static void load(struct symbolizer *syms)
{
	bool wants_dwarf = syms->search.opts->dwarf;
	struct elf_file *file = NULL, *described = syms->elf;

	syms->go = go_pclntab_open(syms->elf);
	syms->full = index_symbols(syms, syms->elf, SHT_SYMTAB);
	if (!syms->full || (wants_dwarf && !elf_file_has_dwarf(syms->elf)))
		file = debug_file_find(&syms->search, syms->elf);
	if (file && !elf_file_has_dwarf(syms->elf))
		described = file;
	if (wants_dwarf && elf_file_has_dwarf(described))
		debug_file_warn(&syms->search,
				debuginfo_new(&syms->search, described,
					      &syms->debuginfo));
	if (syms->full) {
		elf_file_free(file);
		return;
	}
	if (file)
		use_names_of(syms, file);
	if (!syms->full)
		debug_file_warn(&syms->search,
				minidebuginfo_symtab(syms->elf, &syms->full));
	syms->exported = index_symbols(syms, syms->elf, SHT_DYNSYM);
}

struct error *symbolizer_new(struct elf_file *elf,
			     const struct process_user *user,
			     const struct symbols_options *opts,
			     struct symbolizer **out)
{
	struct symbolizer *syms = xcalloc(1, sizeof(*syms));

	syms->elf = elf;
	debug_file_search_init(&syms->search, opts, user, elf);
	load(syms);
	*out = syms;
	return NULL;
}

void symbolizer_free(struct symbolizer *syms)
{
	if (!syms)
		return;
	symbolizer_trim(syms);
	symtab_free(syms->full);
	symtab_free(syms->exported);
	debuginfo_free(syms->debuginfo);
	go_pclntab_close(syms->go);
	elf_file_free(syms->names_file);
	free(syms);
}

static void forget_frames(struct symbolizer *syms)
{
	vec_for_each(text, &syms->texts)
		free(*text);
	syms->texts.count = syms->frames.count = 0;
}

void symbolizer_trim(struct symbolizer *syms)
{
	forget_frames(syms);
	vec_free(&syms->texts);
	vec_free(&syms->frames);
	buf_free(&syms->symbol);
	go_pclntab_trim(syms->go);
	if (syms->names_file)
		elf_file_detach(syms->names_file);
}

size_t symbolizer_footprint(const struct symbolizer *syms)
{
	return sizeof(*syms) + symtab_footprint(syms->full) +
	       symtab_footprint(syms->exported) +
	       debuginfo_footprint(syms->debuginfo) +
	       go_pclntab_footprint(syms->go);
}

/* A file that has changed since it was indexed is given up. */
static void reopen_names(struct symbolizer *syms)
{
	const struct stat *before = &syms->names_status;
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat now;

	if (!syms->names_file || elf_file_is_attached(syms->names_file))
		return;
	fd = open_in_root("/", elf_file_info(syms->names_file)->path, &now,
			  &resolved);
	if (fd >= 0 && file_is_same(&now, before) &&
	    now.st_size == before->st_size &&
	    !memcmp(&now.st_ctim, &before->st_ctim, sizeof(now.st_ctim))) {
		elf_file_attach(syms->names_file, take_fd(&fd));
		return;
	}
	symtab_free(TAKE(syms->full));
	elf_file_free(TAKE(syms->names_file));
}

static bool find_sized(struct symbolizer *syms, uint64_t address)
{
	return symtab_find(syms->full, address, &syms->symbol) ||
	       symtab_find(syms->exported, address, &syms->symbol);
}

static bool find_unsized(struct symbolizer *syms, uint64_t address)
{
	uint64_t start;

	if (symtab_find_unsized(syms->full, address, &syms->symbol, &start))
		return unsized_symbols_reach(syms->elf, syms->symbol.data,
					     start, address);
	/* Any number of functions may lie between two exported ones. */
	return symtab_find_unsized(syms->exported, address, &syms->symbol,
				   &start) &&
	       start == address;
}

static bool find_stub(struct symbolizer *syms, uint64_t address)
{
	uint64_t resolver = 0;

	return plt_names_find(syms->elf, address, &syms->symbol, &resolver) &&
	       (syms->symbol.size || find_sized(syms, resolver));
}

/* Takes @text until the next lookup. */
static const char *lend(struct symbolizer *syms, char *text)
{
	vec_push(&syms->texts, text);
	return text;
}

static const char *lend_path(struct symbolizer *syms, const char *folder,
			     const char *file)
{
	if (!file)
		return NULL;
	/* Where the folder is relative too, the file most often repeats it. */
	if (*file == '/' || !folder || *folder != '/')
		return lend(syms, xstrndup(file, SYMBOL_MAX_NAME));
	return lend(syms, xasprintf("%.*s/%.*s", SYMBOL_MAX_NAME, folder,
				    SYMBOL_MAX_NAME, file));
}

static void add_frame(struct symbolizer *syms,
		      const struct debuginfo_frame *source, const char *suffix)
{
	struct source_frame frame = { .line = source->line,
				      .column = source->column,
				      .start_line = source->start_line,
				      .discriminator = source->discriminator };
	AUTO_FREE char *name = xstrndup(source->name, SYMBOL_MAX_NAME);
	struct buf readable = { 0 };

	demangle_add(&readable, name);
	buf_add_text(&readable, suffix);
	frame.name = lend(syms, buf_take(&readable));
	frame.system_name = lend(
		syms, *suffix ? xasprintf("%s%s", name, suffix) : TAKE(name));
	frame.file = lend_path(syms, source->folder, source->file);
	vec_push(&syms->frames, frame);
}

static bool find_go_frames(struct symbolizer *syms, uint64_t address)
{
	struct debuginfo_frame sources[DEBUGINFO_MAX_FRAMES];
	size_t count =
		go_symbols_find(syms->go, address, &syms->symbol, sources);

	for (size_t i = 0; i < count; i++)
		add_frame(syms, &sources[i], "");
	return count;
}

/*
 * The function itself keeps its symbol's name, so that it is called the same
 * with DWARF as without. DWARF adds its lines and what is inlined into it.
 */
static void find_frames(struct symbolizer *syms, uint64_t address)
{
	struct debuginfo_frame sources[DEBUGINFO_MAX_FRAMES], *function;
	size_t count = debuginfo_find(syms->debuginfo, address, sources);
	const char *suffix = "";

	if (!count)
		sources[count++] = (struct debuginfo_frame){ 0 };
	function = &sources[count - 1];
	if (find_sized(syms, address)) {
		function->name = syms->symbol.data;
		if (text_ends_with(function->name, STUB_SUFFIX)) {
			suffix = STUB_SUFFIX;
			buf_truncate(&syms->symbol,
				     syms->symbol.size - strlen(suffix));
		}
	} else if (!function->name) {
		if (find_stub(syms, address))
			suffix = STUB_SUFFIX;
		else if (!find_unsized(syms, address))
			return;
		function->name = syms->symbol.data;
	}
	for (struct debuginfo_frame *source = sources; source <= function;
	     source++) {
		if (!source->name || !*source->name)
			source->name = "[inlined]";
		add_frame(syms, source, source == function ? suffix : "");
	}
}

size_t symbolizer_find_address(struct symbolizer *syms, uint64_t address,
			       const struct source_frame **frames)
{
	forget_frames(syms);
	reopen_names(syms);
	if (!find_go_frames(syms, address))
		find_frames(syms, address);
	*frames = syms->frames.items;
	return syms->frames.count;
}

uint32_t symbolizer_find_variable(struct symbolizer *syms, uint64_t offset,
				  const struct source_frame **frames)
{
	char unnamed[PROFILE_UNNAMED_SIZE];
	struct buf name = { 0 };
	uint64_t address = 0;

	forget_frames(syms);
	reopen_names(syms);
	if (!variable_address(syms->elf, offset, &address))
		return 0;
	if (!variable_name_add(syms->names_file ?: syms->elf, SHT_SYMTAB,
			       address, &name) &&
	    !variable_name_add(syms->elf, SHT_DYNSYM, address, &name)) {
		profile_name_offset(elf_file_info(syms->elf)->path, address,
				    unnamed);
		buf_add_text(&name, unnamed);
	}
	vec_push(&syms->frames, { lend(syms, buf_take(&name)) });
	*frames = syms->frames.items;
	return 1;
}

/* It says "GNU C17 14.2.0 -O2", with one word for any language. */
unsigned int symbolizer_gcc_version(struct symbolizer *syms, uint64_t address)
{
	const char *producer = debuginfo_producer(syms->debuginfo, address);
	const char *version;

	if (!producer || !text_starts_with(producer, "GNU ") ||
	    text_starts_with(producer, "GNU AS "))
		return 0;
	version = strchr(producer + strlen("GNU "), ' ');
	return version ? (unsigned int)strtoul(version, NULL, 10) : 0;
}

size_t symbolizer_find(struct symbolizer *syms, uint64_t file_offset,
		       const struct source_frame **frames)
{
	uint64_t address;

	if (!elf_file_address_of(syms->elf, file_offset, &address))
		return 0;
	return symbolizer_find_address(syms, address, frames);
}
