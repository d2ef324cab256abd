/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ELF files in some folders, known by what they hold and not by name. */
#ifndef EHPROF_SYMBOLS_DEBUG_DIR_INDEX_H
#define EHPROF_SYMBOLS_DEBUG_DIR_INDEX_H

#include <stdbool.h>

#include "util/error.h"
#include "util/vec.h"

struct indexed_file {
	char *path; /* absolute */
	char *identity; /* use debug_dir_index_identity() */
	bool has_build_id;
	bool is_split; /* a .dwo or .dwp file */
	bool is_package; /* a .dwp file */
	bool is_packed_module; /* which is not looked into until it is needed */
	bool is_explained; /* it was used, or refused for a reason */
};

struct debug_dir_index {
	VEC(struct indexed_file) files;
	size_t nr_packed_modules;
};

/* Adds the file at @path, or all that lie below it. */
struct error *debug_dir_index_add(struct debug_dir_index *index,
				  const char *path);
void debug_dir_index_free(struct debug_dir_index *index);

/* Whether the file at @path is @name, its debug file or a compressed copy. */
bool debug_dir_index_is_called(const char *path, const char *name);
/* False if @file is too unlikely to be @name to be worth unpacking. */
bool debug_dir_index_may_be(const struct debug_dir_index *index,
			    const struct indexed_file *file, const char *name);

void debug_dir_index_explain(struct debug_dir_index *index, const char *path);
/* As build_id_compute() gives it. Code is hashed on the first call. */
const char *debug_dir_index_identity(struct indexed_file *file);

#endif
