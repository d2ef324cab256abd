// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the files that describe a binary. A name is only ever a hint: a file is
 * used if its build id, code or checksum is the right one.
 */
#include <limits.h>
#include <zlib.h>

#include "symbols/debug_file_query.h"
#include "util/text.h"

#define MAX_CHECKSUMMED_BYTES (1ULL << 32)
#define BLOCK_SIZE 65536
/* A build tree has each program many times over. */
#define MAX_REFUSALS_SHOWN 3
#define RANK_USABLE 1

static PRINTF_LIKE(3, 4) uint64_t
	refuse(struct query *query, struct elf_file *candidate,
	       const char *format, ...)
{
	AUTO_FREE char *reason = FORMAT_ARGUMENTS(format);

	if (query->by_name && query->nr_refused++ < MAX_REFUSALS_SHOWN)
		debug_file_warn(query->search,
				error_new("refused %s: %s",
					  elf_file_info(candidate)->path,
					  reason));
	return RANK_WRONG;
}

static uint64_t refuse_build(struct query *query, struct elf_file *candidate,
			     const char *identity)
{
	if (!*identity && !elf_file_has_code(candidate) &&
	    identity_kind_of(query->identity) != IDENTITY_BUILD_ID)
		return refuse(
			query, candidate,
			"it has no code to match; put its program beside it");
	return refuse(query, candidate,
		      "it does not match: its id is %s, not %s",
		      *identity ? identity : "missing", query->identity);
}

/*
 * Code counts most, since it leads to the rest. Then the more symbols the better:
 * a stripped module keeps a few, and OpenWrt gives those other names.
 */
static uint64_t check_program(struct query *query, struct elf_file *candidate)
{
	const struct elf_section *symbols =
		elf_section_of_type(candidate, SHT_SYMTAB);
	char identity[BUILD_ID_SIZE];

	identity_of_file(candidate, identity_kind_of(query->identity),
			 identity);
	if (strcmp(identity, query->identity) != 0)
		return refuse_build(query, candidate, identity);
	if (!elf_file_has_code(candidate))
		return RANK_USABLE;
	if (elf_file_has_dwarf(candidate))
		return RANK_BEST;
	return RANK_USABLE + 1 + !!elf_section(candidate, ".gnu_debuglink") +
	       (symbols ? MIN(symbols->size, UINT32_MAX) : 0);
}

static bool has_symbols(const struct elf_file *elf)
{
	return elf && elf_section_of_type(elf, SHT_SYMTAB);
}

/* In a large index, only names justify opening every file; lines do not. */
static bool is_worth_a_scan(const struct query *query,
			    const struct elf_file *program)
{
	return debug_dir_index_is_small(query_index(query)) ||
	       (!has_symbols(query->found) && !has_symbols(program));
}

/* Whether debug_file_find() has nothing to go by. */
static bool is_dead_end(const struct elf_file *elf)
{
	return !has_symbols(elf) && !*elf_file_info(elf)->build_id &&
	       !elf_section(elf, ".gnu_debuglink");
}

struct elf_file *debug_file_find_program(const struct debug_file_search *search,
					 const char *identity, const char *path)
{
	struct query query = { .search = search,
			       .check = check_program,
			       .identity = identity,
			       .name = text_basename(path),
			       .shown_name = text_basename(path) };

	query_try_identity(&query);
	/* The file at that path here is often another build, so do not warn. */
	if (*path == '/')
		query_try_file(&query, BY_OPERATOR, NULL, path);
	if (!query.found || is_dead_end(query.found) ||
	    debug_dir_index_is_small(query_index(&query)))
		query_try_identity_anywhere(&query);
	query.by_name = !query.found;
	if (*path == '/' && search->root)
		query_try_file(&query, BY_OPERATOR, search->root, path);
	if (!query.found)
		query_try_servers(&query);
	query.by_name = !query.found || is_dead_end(query.found);
	if (query.by_name)
		query_try_index_by_name(&query);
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

static uint64_t check_debug_file(struct query *query,
				 struct elf_file *candidate)
{
	const char *build_id = elf_file_info(candidate)->build_id;
	bool has_names = has_symbols(candidate);
	bool has_dwarf = elf_file_has_dwarf(candidate);

	if (!has_names && !has_dwarf)
		return RANK_WRONG;
	if (*query->identity) {
		if (strcmp(build_id, query->identity) != 0)
			return refuse_build(query, candidate, build_id);
	} else if (!has_checksum(candidate, query->checksum)) {
		return refuse(
			query, candidate,
			"it does not match: its checksum is not the one in the program's debuglink");
	}
	if (query->search->opts->dwarf ? has_dwarf : has_names)
		return RANK_BEST;
	return has_names ? RANK_USABLE : RANK_WRONG;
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
	AUTO_FREE char *folder = query_folder_of(search, info->path);
	struct query query = { .search = search,
			       .check = check_debug_file,
			       .identity = info->build_id,
			       .shown_name = text_basename(info->path),
			       .by_name = true };
	AUTO_FREE char *name = read_debuglink(elf, &query.checksum);

	query.name = name ?: "";
	query_try_identity(&query);
	if (is_worth_a_scan(&query, elf))
		query_try_identity_anywhere(&query);
	if (name) {
		query_try_both_roots(&query, BY_PROCESS, "%s%s", folder, name);
		query_try_both_roots(&query, BY_PROCESS, "%s.debug/%s", folder,
				     name);
		query_try_debug_dirs(&query, folder, name);
		query_try_index_by_name(&query);
		if (!*info->build_id && is_worth_a_scan(&query, elf))
			query_try_index_anonymous(&query);
	}
	if (query.rank != RANK_BEST)
		query_try_servers(&query);
	return query.found;
}

static uint64_t check_companion(struct query *query, struct elf_file *candidate)
{
	if (query->accept(candidate, query->context))
		return RANK_BEST;
	return refuse(query, candidate,
		      "it does not match the debug file that names it");
}

struct elf_file *
debug_file_find_companion(const struct debug_file_search *search,
			  const char *from, const char *folder,
			  const char *name, const char *build_id,
			  debug_file_accept_fn *accept, void *context)
{
	AUTO_FREE char *beside = query_folder_of(search, from);
	struct query query = { .search = search,
			       .check = check_companion,
			       .identity = build_id,
			       .name = text_basename(name),
			       .shown_name = text_basename(name),
			       .by_name = true,
			       .accept = accept,
			       .context = context };

	query_try_identity(&query);
	query_try_identity_anywhere(&query);
	if (*name == '/')
		query_try_both_roots(&query, BY_PROCESS, "%s", name);
	else if (folder && *folder == '/')
		query_try_both_roots(&query, BY_PROCESS, "%s/%s", folder, name);
	query_try_both_roots(&query, BY_PROCESS, "%s%s", beside, name);
	query_try_both_roots(&query, BY_PROCESS, "%s%s", beside, query.name);
	query_try_debug_dirs(&query, NULL, query.name);
	/* Many folders of a build tree have a main.dwo. */
	query.by_name = false;
	query_try_index_by_name(&query);
	if (!query.found)
		query_try_servers(&query);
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
		AUTO_FREE char *folder = query_folder_of(search, paths[i]);
		AUTO_FREE char *name =
			xasprintf("%s.dwp", text_basename(paths[i]));

		query_try_both_roots(&query, BY_PROCESS, "%s%s", folder, name);
		query_try_debug_dirs(&query, folder, name);
	}
	query.by_name = false;
	vec_for_each(file, &query_index(&query)->files) {
		if (!query.found && !file->is_packed_module &&
		    debug_dir_index_read(file) && file->summary->is_package)
			query_try_file(&query, BY_OPERATOR, NULL, file->path);
	}
	return query.found;
}
