/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One search for a file, and the places in which it can look. */
#ifndef EHPROF_SYMBOLS_DEBUG_FILE_QUERY_H
#define EHPROF_SYMBOLS_DEBUG_FILE_QUERY_H

#include "symbols/debug_dir_index.h"
#include "symbols/debug_file_search.h"

/* How good a candidate is. One between these is used unless a better turns up. */
#define RANK_WRONG 0
#define RANK_BEST UINT64_MAX

/* Who chose a path on this machine, and so whose rights apply to it. */
enum chooser {
	BY_OPERATOR,
	BY_PROCESS,
};

struct query {
	const struct debug_file_search *search;
	uint64_t (*check)(struct query *query, struct elf_file *candidate);
	uint64_t rank;
	struct elf_file *found;

	const char *identity; /* may be empty */
	const char *name; /* of the file, as a hint; may be empty */
	const char *shown_name; /* of what the file is for */
	bool by_name; /* the candidate was found under that name */
	unsigned int nr_refused;
	uint32_t checksum;
	debug_file_accept_fn *accept;
	void *context;
};

/* The folder of @path, as seen from inside the search's root. To be freed. */
char *query_folder_of(const struct debug_file_search *search, const char *path);
/* An empty one if the search has none. */
struct debug_dir_index *query_index(const struct query *query);

/* Each of these keeps the best file so far in @found. */

/* @root is NULL for this machine's own. */
void query_try_file(struct query *query, enum chooser chooser, const char *root,
		    const char *path);
void query_try_both_roots(struct query *query, enum chooser chooser,
			  const char *format, ...) PRINTF_LIKE(3, 4);
/* Tries @name in each debug folder: first under @folder, unless that is NULL. */
void query_try_debug_dirs(struct query *query, const char *folder,
			  const char *name);
/* Files with the identity that have a likely name, or lie under .build-id. */
void query_try_identity(struct query *query);
/* The rest of those with the identity. That opens every file in the index. */
void query_try_identity_anywhere(struct query *query);
void query_try_index_by_name(struct query *query);
/* Debug files that have no id, and so must each be looked into. */
void query_try_index_anonymous(struct query *query);
void query_try_servers(struct query *query);

#endif
