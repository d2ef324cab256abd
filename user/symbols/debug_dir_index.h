/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files in some folders. Each is looked into once, when it is first needed. */
#ifndef EHPROF_SYMBOLS_DEBUG_DIR_INDEX_H
#define EHPROF_SYMBOLS_DEBUG_DIR_INDEX_H

#include "symbols/identity.h"
#include "util/vec.h"

/* What an ELF file's headers say. */
struct file_summary {
	char *identities[NR_IDENTITY_KINDS]; /* NULL until asked for */
	uint32_t hashed_size;
	bool has_build_id, has_code;
	bool is_kernel, is_module;
	bool is_split; /* a .dwo or .dwp file */
	bool is_package; /* a .dwp file */
};

struct indexed_file {
	char *path; /* absolute */
	const char *name; /* within @path */
	struct file_summary *summary; /* use debug_dir_index_read() */
	bool is_read;
	bool is_packed_module;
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

/* Whether it is cheap to look into all the files, unlike those of a build tree. */
static inline bool debug_dir_index_is_small(const struct debug_dir_index *index)
{
	return index->files.count <= 1000;
}

/* Whether @file is @name, its debug file or a compressed copy. */
bool debug_dir_index_is_called(const struct indexed_file *file,
			       const char *name);
/* Also true for the likes of busybox_unstripped and libz.so.1.3. */
bool debug_dir_index_resembles(const struct indexed_file *file,
			       const char *name);
/* False if @file is too unlikely to be @name to be worth unpacking. */
bool debug_dir_index_may_be(const struct debug_dir_index *index,
			    const struct indexed_file *file, const char *name);

/* NULL unless @file is a program, a library, a module or a debug file. */
const struct file_summary *debug_dir_index_read(struct indexed_file *file);
/* Code is hashed only if the headers leave a chance, and only once. */
bool debug_dir_index_has_identity(struct indexed_file *file,
				  const char *identity);
void debug_dir_index_explain(struct debug_dir_index *index, const char *path);

#endif
