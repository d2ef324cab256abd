// SPDX-License-Identifier: GPL-2.0-or-later
/* The places in which a search for a file can look: those of gdb, and the index. */
#include "symbols/debug_file_query.h"

#include <errno.h>

#include "elf/compressed.h"
#include "symbols/debuginfod.h"
#include "util/text.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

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

char *query_folder_of(const struct debug_file_search *search, const char *path)
{
	const char *inside = path_in_root(search, path);

	if (inside)
		path = inside;
	return xstrndup(path, (size_t)(text_basename(path) - path));
}

void query_try_file(struct query *query, enum chooser chooser, const char *root,
		    const char *path)
{
	static const struct link_rights readers_own;
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_FREE char *absolute = NULL;
	AUTO_ELF_FILE struct elf_file *candidate = NULL;
	uint64_t rank;
	struct stat status;
	int fd;

	if (query->rank == RANK_BEST)
		return;
	if (!root && *path != '/') {
		absolute = realpath(path, NULL);
		if (!absolute)
			return;
		path = absolute;
	}
	/* Nearly all tries fail, and one with a user's rights takes 35 system calls. */
	if (!root && stat(path, &status) && errno == ENOENT)
		return;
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
	rank = candidate ? query->check(query, candidate) : RANK_WRONG;
	if (rank != RANK_WRONG || query->by_name)
		debug_dir_index_explain(query->search->opts->dir_index,
					resolved.data);
	if (rank <= query->rank)
		return;
	elf_file_free(query->found);
	query->found = TAKE(candidate);
	query->rank = rank;
}

void query_try_both_roots(struct query *query, enum chooser chooser,
			  const char *format, ...)
{
	AUTO_FREE char *path = FORMAT_ARGUMENTS(format);

	query_try_file(query, chooser, NULL, path);
	if (query->search->root)
		query_try_file(query, BY_PROCESS, query->search->root, path);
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

void query_try_debug_dirs(struct query *query, const char *folder,
			  const char *name)
{
	const char *dir;

	for (size_t i = 0; (dir = debug_dir(query, i)); i++) {
		/* A binary's link may lead anywhere under the system's folder. */
		enum chooser chooser = strcmp(dir, SYSTEM_DEBUG_DIR) ?
					       BY_OPERATOR :
					       BY_PROCESS;

		if (folder)
			query_try_both_roots(query, chooser, "%s/%s%s", dir,
					     folder, name);
		query_try_both_roots(query, chooser, "%s/%s", dir, name);
	}
}

static bool is_build_id(const char *identity)
{
	size_t length = strspn(identity, "0123456789abcdef");

	return length > 2 && !identity[length];
}

struct debug_dir_index *query_index(const struct query *query)
{
	static struct debug_dir_index empty;

	return query->search->opts->dir_index ?: &empty;
}

static bool has_likely_name(const struct query *query,
			    const struct indexed_file *file)
{
	return debug_dir_index_resembles(file, query->name) ||
	       debug_dir_index_resembles(file, query->shown_name);
}

static void try_index_by_identity(struct query *query, bool is_likely)
{
	vec_for_each(file, &query_index(query)->files) {
		if (query->rank == RANK_BEST &&
		    !debug_dir_index_is_small(query_index(query)))
			return;
		if (has_likely_name(query, file) != is_likely ||
		    !debug_dir_index_may_be(query_index(query), file,
					    query->name) ||
		    !debug_dir_index_has_identity(file, query->identity))
			continue;
		file->is_explained = true;
		query_try_file(query, BY_OPERATOR, NULL, file->path);
	}
}

void query_try_identity(struct query *query)
{
	const char *id = query->identity, *dir;

	if (*id)
		try_index_by_identity(query, true);
	for (size_t i = 0; is_build_id(id) && (dir = debug_dir(query, i)); i++)
		query_try_both_roots(query, BY_OPERATOR,
				     "%s/.build-id/%.2s/%s.debug", dir, id,
				     id + 2);
}

void query_try_identity_anywhere(struct query *query)
{
	if (*query->identity && (query->rank != RANK_BEST ||
				 debug_dir_index_is_small(query_index(query))))
		try_index_by_identity(query, false);
}

void query_try_servers(struct query *query)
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
		query_try_file(query, BY_OPERATOR, NULL, path);
}

void query_try_index_by_name(struct query *query)
{
	/* A script may have the name too. A module that is cut short is worth a word. */
	vec_for_each(file, &query_index(query)->files) {
		if (debug_dir_index_is_called(file, query->name) &&
		    (file->is_packed_module || debug_dir_index_read(file)))
			query_try_file(query, BY_OPERATOR, NULL, file->path);
	}
}

void query_try_index_anonymous(struct query *query)
{
	struct debug_dir_index *index = query_index(query);

	query->by_name = false;
	vec_for_each(file, &index->files) {
		const struct file_summary *summary;

		if (query->rank == RANK_BEST)
			return;
		summary = file->is_packed_module ? NULL :
						   debug_dir_index_read(file);
		/* The checksums of all the programs in a build tree would take minutes. */
		if (summary && !summary->has_build_id && !summary->is_split &&
		    (!summary->has_code || debug_dir_index_is_small(index)) &&
		    !debug_dir_index_is_called(file, query->name))
			query_try_file(query, BY_OPERATOR, NULL, file->path);
	}
}
