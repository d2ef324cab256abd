// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the files that describe an object, where gdb would look. A name is only
 * ever a hint: a file is used if its build id, code or checksum is the right one.
 */
#include "symbols/debug_file_search.h"

#include <limits.h>
#include <zlib.h>

#include "elf/build_id.h"
#include "elf/compressed.h"
#include "symbols/debug_dir_index.h"
#include "symbols/debuginfod.h"
#include "elf/elf_tables.h"
#include "util/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES (1ULL << 32)
#define BLOCK_SIZE 65536

enum verdict {
	WRONG,
	USABLE, /* unless something better turns up */
	BEST,
};

/* Who chose a path on this machine, and so whose rights apply to it. */
enum chooser {
	BY_OPERATOR,
	BY_PROCESS,
};

struct search {
	const struct finder *finder;
	enum verdict (*judge)(struct search *search,
			      struct elf_file *candidate);
	enum verdict verdict;
	struct elf_file *found;

	const char *identity; /* may be empty */
	const char *name; /* of the file, as a hint; may be empty */
	const char *shown_name; /* of what the file is for */
	bool by_name; /* the candidate was found under that name */
	uint32_t checksum;
	finder_accept_fn *accept;
	void *context;
};

void finder_init(struct finder *finder, const struct symbols_options *opts,
		 const struct process_user *user, struct elf_file *binary)
{
	*finder = (struct finder){ .opts = opts };
	if (binary)
		finder->program = elf_file_info(binary)->path;
	if (binary && user && user->pid) {
		finder->root = xasprintf("/proc/%d/root", (int)user->pid);
		link_rights_init(&finder->rights, user, binary);
	} else if (opts->sysroot) {
		finder->root = xstrdup(opts->sysroot);
	}
}

void finder_free(struct finder *finder)
{
	free(TAKE(finder->root));
}

void finder_warn(const struct finder *finder, struct error *err)
{
	if (err && finder->opts->warn)
		finder->opts->warn(err, finder->opts->context);
	else
		error_free(err);
}

/* Where @path lies as seen from inside the root, or NULL if it is outside. */
static const char *path_in_root(const struct finder *finder, const char *path)
{
	if (!finder->root || !text_starts_with(path, finder->root) ||
	    path[strlen(finder->root)] != '/')
		return NULL;
	return path + strlen(finder->root);
}

bool finder_is_in_root(const struct finder *finder,
		       const struct elf_file *found)
{
	return path_in_root(finder, elf_file_info(found)->path);
}

static char *folder_of(const struct finder *finder, const char *path)
{
	const char *inside = path_in_root(finder, path);

	if (inside)
		path = inside;
	return xstrndup(path, (size_t)(text_basename(path) - path));
}

/* @root is NULL for this machine's own. */
static void try_file(struct search *search, enum chooser chooser,
		     const char *root, const char *path)
{
	static const struct link_rights readers_own;
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_FREE char *absolute = NULL;
	struct elf_file *candidate = NULL;
	enum verdict verdict;
	struct stat status;
	int fd;

	if (search->verdict == BEST)
		return;
	if (!root && *path != '/') {
		absolute = realpath(path, NULL);
		if (!absolute)
			return;
		path = absolute;
	}
	buf_add_text(&resolved, root ? root : "");
	fd = link_rights_open(chooser == BY_OPERATOR ? &readers_own :
						       &search->finder->rights,
			      root, path, &status, &resolved);
	if (fd < 0)
		return;
	/* No process may make the reader unpack a whole file. */
	finder_warn(search->finder,
		    (finder_is_for_process(search->finder) ?
			     elf_file_from_fd :
			     compressed_from_fd)(fd, (uint64_t)status.st_size,
						 resolved.data, &candidate));
	verdict = candidate ? search->judge(search, candidate) : WRONG;
	if (verdict != WRONG || search->by_name)
		debug_dir_index_explain(search->finder->opts->dir_index,
					resolved.data);
	if (verdict <= search->verdict) {
		elf_file_free(candidate);
		return;
	}
	elf_file_free(search->found);
	search->found = candidate;
	search->verdict = verdict;
}

static PRINTF_LIKE(3, 4) void try_both_roots(struct search *search,
					     enum chooser chooser,
					     const char *format, ...)
{
	AUTO_FREE char *path = NULL;
	va_list args;

	va_start(args, format);
	path = xvasprintf(format, args);
	va_end(args);
	try_file(search, chooser, NULL, path);
	if (search->finder->root)
		try_file(search, BY_PROCESS, search->finder->root, path);
}

/* The system's folder follows the user's. NULL past the last. */
static const char *debug_dir(const struct search *search, size_t index)
{
	const char *const *dirs = search->finder->opts->debug_dirs;
	size_t count = 0;

	while (dirs && dirs[count])
		count++;
	if (index < count)
		return dirs[index];
	return index == count ? SYSTEM_DEBUG_DIR : NULL;
}

/* A name that a binary gives may lead anywhere under the system's folder. */
static enum chooser chooser_of(const char *dir)
{
	return strcmp(dir, SYSTEM_DEBUG_DIR) ? BY_OPERATOR : BY_PROCESS;
}

static bool is_build_id(const char *identity)
{
	size_t length = strspn(identity, "0123456789abcdef");

	return length > 2 && !identity[length];
}

static void try_identity(struct search *search)
{
	struct debug_dir_index *dir_index = search->finder->opts->dir_index;
	const char *id = search->identity, *dir;

	if (!*id)
		return;
	for (size_t i = 0; dir_index && i < dir_index->files.count; i++) {
		struct indexed_file *file = &dir_index->files.items[i];

		if (file->has_build_id != is_build_id(id) ||
		    !debug_dir_index_may_be(dir_index, file, search->name) ||
		    strcmp(debug_dir_index_identity(file), id) != 0)
			continue;
		file->is_explained = true;
		try_file(search, BY_OPERATOR, NULL, file->path);
	}
	for (size_t i = 0; is_build_id(id) && (dir = debug_dir(search, i)); i++)
		try_both_roots(search, BY_OPERATOR,
			       "%s/.build-id/%.2s/%s.debug", dir, id, id + 2);
}

static void try_servers(struct search *search)
{
	struct debuginfod_request request = {
		.build_id = search->identity,
		.name = search->shown_name,
		.shows_progress = search->finder->opts->shows_progress,
		.is_recording = finder_is_for_process(search->finder),
	};
	AUTO_FREE char *path = NULL;

	/* The download is large, and the wait may be long. */
	if (!search->finder->opts->dwarf || !is_build_id(search->identity))
		return;
	finder_warn(search->finder, debuginfod_fetch(&request, &path));
	if (path)
		try_file(search, BY_OPERATOR, NULL, path);
}

static void try_catalog_by_name(struct search *search)
{
	struct debug_dir_index *dir_index = search->finder->opts->dir_index;

	for (size_t i = 0; dir_index && i < dir_index->files.count; i++) {
		if (debug_dir_index_is_called(dir_index->files.items[i].path,
					      search->name))
			try_file(search, BY_OPERATOR, NULL,
				 dir_index->files.items[i].path);
	}
}

/* Debug files that have no id, and so must each be looked into. */
static void try_catalog_anonymous(struct search *search)
{
	struct debug_dir_index *dir_index = search->finder->opts->dir_index;

	search->by_name = false;
	for (size_t i = 0; dir_index && i < dir_index->files.count; i++) {
		const struct indexed_file *file = &dir_index->files.items[i];

		if (!file->has_build_id && !file->is_split &&
		    !debug_dir_index_is_called(file->path, search->name))
			try_file(search, BY_OPERATOR, NULL, file->path);
	}
}

static PRINTF_LIKE(3, 4) enum verdict
	refuse(struct search *search, struct elf_file *candidate,
	       const char *format, ...)
{
	AUTO_FREE char *reason = NULL;
	va_list args;

	if (!search->by_name)
		return WRONG;
	va_start(args, format);
	reason = xvasprintf(format, args);
	va_end(args);
	finder_warn(search->finder,
		    error_new("refused %s: %s", elf_file_info(candidate)->path,
			      reason));
	return WRONG;
}

static enum verdict refuse_build(struct search *search,
				 struct elf_file *candidate,
				 const char *identity)
{
	if (!*identity && !is_build_id(search->identity))
		return refuse(
			search, candidate,
			"it has neither a build id nor code to match; put its program beside it");
	return refuse(search, candidate,
		      "it does not match: its id is %s, not %s",
		      *identity ? identity : "missing", search->identity);
}

static enum verdict judge_program(struct search *search,
				  struct elf_file *candidate)
{
	char identity[BUILD_ID_SIZE];

	build_id_compute(candidate, identity);
	if (strcmp(identity, search->identity) != 0)
		return refuse_build(search, candidate, identity);
	if (!elf_file_has_code(candidate))
		return USABLE;
	/* With no build id, nothing leads from a stripped copy to a whole one. */
	return is_build_id(identity) || elf_file_has_dwarf(candidate) ? BEST :
									USABLE;
}

struct elf_file *finder_program(const struct finder *finder,
				const char *identity, const char *path)
{
	struct search search = { .finder = finder,
				 .judge = judge_program,
				 .identity = identity,
				 .name = text_basename(path),
				 .shown_name = text_basename(path) };

	try_identity(&search);
	/* This machine's file at that path is most often another, and no news. */
	if (*path == '/')
		try_file(&search, BY_OPERATOR, NULL, path);
	search.by_name = !search.found;
	if (*path == '/' && finder->root)
		try_file(&search, BY_OPERATOR, finder->root, path);
	if (!search.found)
		try_servers(&search);
	if (!search.found)
		try_catalog_by_name(&search);
	return search.found;
}

static bool has_checksum(struct elf_file *obj, uint32_t checksum)
{
	AUTO_FREE unsigned char *block = xmalloc(BLOCK_SIZE);
	uint64_t size = elf_file_info(obj)->size;
	uLong crc = 0;

	if (size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (uint64_t at = 0; at < size; at += BLOCK_SIZE) {
		size_t part = MIN(BLOCK_SIZE, size - at);

		if (!elf_file_read(obj, at, block, part))
			return false;
		crc = crc32(crc, block, (uInt)part);
	}
	return crc == checksum;
}

static enum verdict judge_debug_file(struct search *search,
				     struct elf_file *candidate)
{
	const char *build_id = elf_file_info(candidate)->build_id;
	bool has_symbols = elf_section_of_type(candidate, SHT_SYMTAB);
	bool has_dwarf = elf_file_has_dwarf(candidate);

	if (!has_symbols && !has_dwarf)
		return WRONG;
	if (*search->identity) {
		if (strcmp(build_id, search->identity) != 0)
			return refuse_build(search, candidate, build_id);
	} else if (!has_checksum(candidate, search->checksum)) {
		return refuse(
			search, candidate,
			"it does not match: its checksum is not the one in the program's debuglink");
	}
	if (search->finder->opts->dwarf ? has_dwarf : has_symbols)
		return BEST;
	return has_symbols ? USABLE : WRONG;
}

/* A name, padding to 4 bytes, and the CRC-32 of the file. */
static char *read_debuglink(struct elf_file *obj, uint32_t *checksum)
{
	size_t size = 0;
	AUTO_FREE char *link =
		elf_file_read_section(obj, ".gnu_debuglink", PATH_MAX, &size);
	size_t at = link ? (strlen(link) + 4) & ~(size_t)3 : 0;

	if (!link || !*link || at + sizeof(*checksum) > size)
		return NULL;
	memcpy(checksum, link + at, sizeof(*checksum));
	return xstrdup(text_basename(link));
}

struct elf_file *finder_debug_file(const struct finder *finder,
				   struct elf_file *obj)
{
	const struct elf_file_info *info = elf_file_info(obj);
	AUTO_FREE char *folder = folder_of(finder, info->path);
	struct search search = { .finder = finder,
				 .judge = judge_debug_file,
				 .identity = info->build_id,
				 .name = "",
				 .shown_name = text_basename(info->path),
				 .by_name = true };
	AUTO_FREE char *name = read_debuglink(obj, &search.checksum);
	const char *dir;

	try_identity(&search);
	if (name) {
		search.name = name;
		try_both_roots(&search, BY_PROCESS, "%s%s", folder, name);
		try_both_roots(&search, BY_PROCESS, "%s.debug/%s", folder,
			       name);
		for (size_t i = 0; (dir = debug_dir(&search, i)); i++) {
			try_both_roots(&search, chooser_of(dir), "%s/%s%s", dir,
				       folder, name);
			try_both_roots(&search, chooser_of(dir), "%s/%s", dir,
				       name);
		}
		try_catalog_by_name(&search);
		if (!*info->build_id)
			try_catalog_anonymous(&search);
	}
	if (search.verdict != BEST)
		try_servers(&search);
	return search.found;
}

static enum verdict judge_companion(struct search *search,
				    struct elf_file *candidate)
{
	if (search->accept(candidate, search->context))
		return BEST;
	return refuse(search, candidate,
		      "it does not match the debug file that names it");
}

struct elf_file *finder_companion(const struct finder *finder, const char *from,
				  const char *folder, const char *name,
				  const char *build_id,
				  finder_accept_fn *accept, void *context)
{
	AUTO_FREE char *beside = folder_of(finder, from);
	struct search search = { .finder = finder,
				 .judge = judge_companion,
				 .identity = build_id,
				 .name = text_basename(name),
				 .shown_name = text_basename(name),
				 .by_name = true,
				 .accept = accept,
				 .context = context };
	const char *dir;

	try_identity(&search);
	if (*name == '/')
		try_both_roots(&search, BY_PROCESS, "%s", name);
	else if (folder && *folder == '/')
		try_both_roots(&search, BY_PROCESS, "%s/%s", folder, name);
	try_both_roots(&search, BY_PROCESS, "%s%s", beside, name);
	try_both_roots(&search, BY_PROCESS, "%s%s", beside, search.name);
	for (size_t i = 0; (dir = debug_dir(&search, i)); i++)
		try_both_roots(&search, chooser_of(dir), "%s/%s", dir,
			       search.name);
	/* Many folders of a build tree have a main.dwo. */
	search.by_name = false;
	try_catalog_by_name(&search);
	if (!search.found)
		try_servers(&search);
	return search.found;
}

struct elf_file *finder_package(const struct finder *finder, const char *from,
				finder_accept_fn *accept, void *context)
{
	const char *paths[] = { finder->program, from }, *dir;
	struct debug_dir_index *dir_index = finder->opts->dir_index;
	struct search search = { .finder = finder,
				 .judge = judge_companion,
				 .by_name = true,
				 .accept = accept,
				 .context = context };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_FREE char *folder = folder_of(finder, paths[i]);
		const char *name = text_basename(paths[i]);

		try_both_roots(&search, BY_PROCESS, "%s%s.dwp", folder, name);
		for (size_t j = 0; (dir = debug_dir(&search, j)); j++) {
			try_both_roots(&search, chooser_of(dir), "%s/%s%s.dwp",
				       dir, folder, name);
			try_both_roots(&search, chooser_of(dir), "%s/%s.dwp",
				       dir, name);
		}
	}
	search.by_name = false;
	for (size_t i = 0; dir_index && i < dir_index->files.count; i++) {
		if (dir_index->files.items[i].is_package)
			try_file(&search, BY_OPERATOR, NULL,
				 dir_index->files.items[i].path);
	}
	return search.found;
}
