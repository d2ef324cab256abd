// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the files that describe a binary, where gdb would look. A name is only
 * ever a hint: a file is used if its build id, code or checksum is the right one.
 */
#include "symbols/debug_file_search.h"

#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#include "elf/build_id.h"
#include "elf/compressed.h"
#include "symbols/debug_dir_index.h"
#include "symbols/debuginfod.h"
#include "util/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES (1ULL << 32)
#define BLOCK_SIZE 65536

enum match {
	WRONG,
	USABLE, /* unless something better turns up */
	BEST,
};

/* Who chose a path on this machine, and so whose rights apply to it. */
enum chooser {
	BY_OPERATOR,
	BY_PROCESS,
};

struct query {
	const struct debug_file_search *search;
	enum match (*check)(struct query *query, struct elf_file *candidate);
	enum match match;
	struct elf_file *found;

	const char *identity; /* may be empty */
	const char *name; /* of the file, as a hint; may be empty */
	const char *shown_name; /* of what the file is for */
	bool by_name; /* the candidate was found under that name */
	uint32_t checksum;
	debug_file_accept_fn *accept;
	void *context;
};

void debug_file_search_init(struct debug_file_search *search,
			    const struct symbols_options *opts,
			    const struct process_user *user,
			    struct elf_file *binary)
{
	*search = (struct debug_file_search){ .opts = opts,
					      .root = opts->sysroot };
	if (binary)
		search->program = elf_file_info(binary)->path;
	if (binary && user && user->pid) {
		snprintf(search->process_root, sizeof(search->process_root),
			 "/proc/%d/root", (int)user->pid);
		search->root = search->process_root;
		link_rights_init(&search->rights, user, binary);
	}
}

void debug_file_warn(const struct debug_file_search *search, struct error *err)
{
	if (err && search->opts->warn)
		search->opts->warn(err, search->opts->context);
	else
		error_free(err);
}

/* Where @path lies as seen from inside the root, or NULL if it is outside. */
static const char *path_in_root(const struct debug_file_search *search,
				const char *path)
{
	if (!search->root || !text_starts_with(path, search->root) ||
	    path[strlen(search->root)] != '/')
		return NULL;
	return path + strlen(search->root);
}

bool debug_file_is_in_root(const struct debug_file_search *search,
			   const struct elf_file *found)
{
	return path_in_root(search, elf_file_info(found)->path);
}

static char *folder_of(const struct debug_file_search *search, const char *path)
{
	const char *inside = path_in_root(search, path);

	if (inside)
		path = inside;
	return xstrndup(path, (size_t)(text_basename(path) - path));
}

/* @root is NULL for this machine's own. */
static void try_file(struct query *query, enum chooser chooser,
		     const char *root, const char *path)
{
	static const struct link_rights readers_own;
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_FREE char *absolute = NULL;
	AUTO_ELF_FILE struct elf_file *candidate = NULL;
	enum match match;
	struct stat status;
	int fd;

	if (query->match == BEST)
		return;
	if (!root && *path != '/') {
		absolute = realpath(path, NULL);
		if (!absolute)
			return;
		path = absolute;
	}
	buf_add_text(&resolved, root ? root : "");
	fd = link_rights_open(chooser == BY_OPERATOR ? &readers_own :
						       &query->search->rights,
			      root, path, &status, &resolved);
	if (fd < 0)
		return;
	/* No process may make the reader unpack a whole file. */
	debug_file_warn(
		query->search,
		(debug_file_is_for_process(query->search) ?
			 elf_file_from_fd :
			 compressed_from_fd)(fd, (uint64_t)status.st_size,
					     resolved.data, &candidate));
	match = candidate ? query->check(query, candidate) : WRONG;
	if (match != WRONG || query->by_name)
		debug_dir_index_explain(query->search->opts->dir_index,
					resolved.data);
	if (match <= query->match)
		return;
	elf_file_free(query->found);
	query->found = TAKE(candidate);
	query->match = match;
}

static PRINTF_LIKE(3, 4) void try_both_roots(struct query *query,
					     enum chooser chooser,
					     const char *format, ...)
{
	AUTO_FREE char *path = FORMAT_ARGUMENTS(format);

	try_file(query, chooser, NULL, path);
	if (query->search->root)
		try_file(query, BY_PROCESS, query->search->root, path);
}

/* The system's folder follows the user's. NULL past the last. */
static const char *debug_dir(const struct query *query, size_t index)
{
	const char *const *dirs = query->search->opts->debug_dirs;
	size_t count = 0;

	while (dirs && dirs[count])
		count++;
	if (index < count)
		return dirs[index];
	return index == count ? SYSTEM_DEBUG_DIR : NULL;
}

/* Tries @name in each debug folder: first under @folder, unless that is NULL. */
static void try_debug_dirs(struct query *query, const char *folder,
			   const char *name)
{
	const char *dir;

	for (size_t i = 0; (dir = debug_dir(query, i)); i++) {
		/* A binary's link may lead anywhere under the system's folder. */
		enum chooser chooser = strcmp(dir, SYSTEM_DEBUG_DIR) ?
					       BY_OPERATOR :
					       BY_PROCESS;

		if (folder)
			try_both_roots(query, chooser, "%s/%s%s", dir, folder,
				       name);
		try_both_roots(query, chooser, "%s/%s", dir, name);
	}
}

static bool is_build_id(const char *identity)
{
	size_t length = strspn(identity, "0123456789abcdef");

	return length > 2 && !identity[length];
}

static struct debug_dir_index *index_of(const struct query *query)
{
	static struct debug_dir_index empty;

	return query->search->opts->dir_index ?: &empty;
}

static void try_identity(struct query *query)
{
	const char *id = query->identity, *dir;

	if (!*id)
		return;
	vec_for_each(file, &index_of(query)->files) {
		if (file->has_build_id != is_build_id(id) ||
		    !debug_dir_index_may_be(index_of(query), file,
					    query->name) ||
		    strcmp(debug_dir_index_identity(file), id) != 0)
			continue;
		file->is_explained = true;
		try_file(query, BY_OPERATOR, NULL, file->path);
	}
	for (size_t i = 0; is_build_id(id) && (dir = debug_dir(query, i)); i++)
		try_both_roots(query, BY_OPERATOR, "%s/.build-id/%.2s/%s.debug",
			       dir, id, id + 2);
}

static void try_servers(struct query *query)
{
	struct debuginfod_request request = {
		.build_id = query->identity,
		.name = query->shown_name,
		.shows_progress = query->search->opts->shows_progress,
		.is_recording = debug_file_is_for_process(query->search),
	};
	AUTO_FREE char *path = NULL;

	/* The download is large, and the wait may be long. */
	if (!query->search->opts->dwarf || !is_build_id(query->identity))
		return;
	debug_file_warn(query->search, debuginfod_fetch(&request, &path));
	if (path)
		try_file(query, BY_OPERATOR, NULL, path);
}

static void try_index_by_name(struct query *query)
{
	vec_for_each(file, &index_of(query)->files) {
		if (debug_dir_index_is_called(file->path, query->name))
			try_file(query, BY_OPERATOR, NULL, file->path);
	}
}

/* Debug files that have no id, and so must each be looked into. */
static void try_index_anonymous(struct query *query)
{
	query->by_name = false;
	vec_for_each(file, &index_of(query)->files) {
		if (!file->has_build_id && !file->is_split &&
		    !debug_dir_index_is_called(file->path, query->name))
			try_file(query, BY_OPERATOR, NULL, file->path);
	}
}

static PRINTF_LIKE(3, 4) enum match
	refuse(struct query *query, struct elf_file *candidate,
	       const char *format, ...)
{
	AUTO_FREE char *reason = FORMAT_ARGUMENTS(format);

	if (query->by_name)
		debug_file_warn(query->search,
				error_new("refused %s: %s",
					  elf_file_info(candidate)->path,
					  reason));
	return WRONG;
}

static enum match refuse_build(struct query *query, struct elf_file *candidate,
			       const char *identity)
{
	if (!*identity && !is_build_id(query->identity))
		return refuse(
			query, candidate,
			"it has neither a build id nor code to match; put its program beside it");
	return refuse(query, candidate,
		      "it does not match: its id is %s, not %s",
		      *identity ? identity : "missing", query->identity);
}

static enum match check_program(struct query *query, struct elf_file *candidate)
{
	char identity[BUILD_ID_SIZE];

	build_id_compute(candidate, identity);
	if (strcmp(identity, query->identity) != 0)
		return refuse_build(query, candidate, identity);
	if (!elf_file_has_code(candidate))
		return USABLE;
	/* With no build id to follow, keep looking for a copy that has DWARF. */
	return is_build_id(identity) || elf_file_has_dwarf(candidate) ? BEST :
									USABLE;
}

struct elf_file *debug_file_find_program(const struct debug_file_search *search,
					 const char *identity, const char *path)
{
	struct query query = { .search = search,
			       .check = check_program,
			       .identity = identity,
			       .name = text_basename(path),
			       .shown_name = text_basename(path) };

	try_identity(&query);
	/* The file at that path here is often another build, so do not warn. */
	if (*path == '/')
		try_file(&query, BY_OPERATOR, NULL, path);
	query.by_name = !query.found;
	if (*path == '/' && search->root)
		try_file(&query, BY_OPERATOR, search->root, path);
	if (!query.found)
		try_servers(&query);
	if (!query.found)
		try_index_by_name(&query);
	return query.found;
}

static bool has_checksum(struct elf_file *elf, uint32_t checksum)
{
	AUTO_FREE unsigned char *block = xmalloc(BLOCK_SIZE);
	uint64_t size = elf_file_info(elf)->size;
	uLong crc = 0;

	if (size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (uint64_t at = 0; at < size; at += BLOCK_SIZE) {
		size_t part = MIN(BLOCK_SIZE, size - at);

		if (!elf_file_read(elf, at, block, part))
			return false;
		crc = crc32(crc, block, (uInt)part);
	}
	return crc == checksum;
}

static enum match check_debug_file(struct query *query,
				   struct elf_file *candidate)
{
	const char *build_id = elf_file_info(candidate)->build_id;
	bool has_symbols = elf_section_of_type(candidate, SHT_SYMTAB);
	bool has_dwarf = elf_file_has_dwarf(candidate);

	if (!has_symbols && !has_dwarf)
		return WRONG;
	if (*query->identity) {
		if (strcmp(build_id, query->identity) != 0)
			return refuse_build(query, candidate, build_id);
	} else if (!has_checksum(candidate, query->checksum)) {
		return refuse(
			query, candidate,
			"it does not match: its checksum is not the one in the program's debuglink");
	}
	if (query->search->opts->dwarf ? has_dwarf : has_symbols)
		return BEST;
	return has_symbols ? USABLE : WRONG;
}

/* A name, padding to 4 bytes, and the CRC-32 of the file. */
static char *read_debuglink(struct elf_file *elf, uint32_t *checksum)
{
	size_t size = 0;
	AUTO_FREE char *link =
		elf_file_read_section(elf, ".gnu_debuglink", PATH_MAX, &size);
	size_t at = link ? (strlen(link) + 4) & ~(size_t)3 : 0;

	if (!link || !*link || at + sizeof(*checksum) > size)
		return NULL;
	*checksum =
		(uint32_t)elf_file_number(elf, link + at, sizeof(*checksum));
	return xstrdup(text_basename(link));
}

struct elf_file *debug_file_find(const struct debug_file_search *search,
				 struct elf_file *elf)
{
	const struct elf_file_info *info = elf_file_info(elf);
	AUTO_FREE char *folder = folder_of(search, info->path);
	struct query query = { .search = search,
			       .check = check_debug_file,
			       .identity = info->build_id,
			       .name = "",
			       .shown_name = text_basename(info->path),
			       .by_name = true };
	AUTO_FREE char *name = read_debuglink(elf, &query.checksum);

	try_identity(&query);
	if (name) {
		query.name = name;
		try_both_roots(&query, BY_PROCESS, "%s%s", folder, name);
		try_both_roots(&query, BY_PROCESS, "%s.debug/%s", folder, name);
		try_debug_dirs(&query, folder, name);
		try_index_by_name(&query);
		if (!*info->build_id)
			try_index_anonymous(&query);
	}
	if (query.match != BEST)
		try_servers(&query);
	return query.found;
}

static enum match check_companion(struct query *query,
				  struct elf_file *candidate)
{
	if (query->accept(candidate, query->context))
		return BEST;
	return refuse(query, candidate,
		      "it does not match the debug file that names it");
}

struct elf_file *
debug_file_find_companion(const struct debug_file_search *search,
			  const char *from, const char *folder,
			  const char *name, const char *build_id,
			  debug_file_accept_fn *accept, void *context)
{
	AUTO_FREE char *beside = folder_of(search, from);
	struct query query = { .search = search,
			       .check = check_companion,
			       .identity = build_id,
			       .name = text_basename(name),
			       .shown_name = text_basename(name),
			       .by_name = true,
			       .accept = accept,
			       .context = context };

	try_identity(&query);
	if (*name == '/')
		try_both_roots(&query, BY_PROCESS, "%s", name);
	else if (folder && *folder == '/')
		try_both_roots(&query, BY_PROCESS, "%s/%s", folder, name);
	try_both_roots(&query, BY_PROCESS, "%s%s", beside, name);
	try_both_roots(&query, BY_PROCESS, "%s%s", beside, query.name);
	try_debug_dirs(&query, NULL, query.name);
	/* Many folders of a build tree have a main.dwo. */
	query.by_name = false;
	try_index_by_name(&query);
	if (!query.found)
		try_servers(&query);
	return query.found;
}

struct elf_file *debug_file_find_package(const struct debug_file_search *search,
					 const char *from,
					 debug_file_accept_fn *accept,
					 void *context)
{
	const char *paths[] = { search->program, from };
	struct query query = { .search = search,
			       .check = check_companion,
			       .by_name = true,
			       .accept = accept,
			       .context = context };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_FREE char *folder = folder_of(search, paths[i]);
		AUTO_FREE char *name =
			xasprintf("%s.dwp", text_basename(paths[i]));

		try_both_roots(&query, BY_PROCESS, "%s%s", folder, name);
		try_debug_dirs(&query, folder, name);
	}
	query.by_name = false;
	vec_for_each(file, &index_of(&query)->files) {
		if (file->is_package)
			try_file(&query, BY_OPERATOR, NULL, file->path);
	}
	return query.found;
}
