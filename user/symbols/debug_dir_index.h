/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ELF files in some folders, known by what they hold and not by name. */
#ifndef EHPROF_SYMBOLS_DEBUG_DIR_INDEX_H
#define EHPROF_SYMBOLS_DEBUG_DIR_INDEX_H

#include <stdbool.h>

#include "util/error.h"
#include "util/vec.h"

struct catalog_file {
	char *path; /* absolute */
	char *identity; /* use catalog_identity() */
	bool has_build_id;
	bool is_split; /* a .dwo or .dwp file */
	bool is_package; /* a .dwp file */
	bool is_packed_module; /* which is not looked into until it is needed */
	bool is_explained; /* it was used, or refused for a reason */
};

struct catalog {
	VEC(struct catalog_file) files;
	size_t nr_packed_modules;
};

/* Adds the file at @path, or all that lie below it. */
struct error *catalog_add(struct catalog *catalog, const char *path);
void catalog_free(struct catalog *catalog);

/* Whether the file at @path is @name, its debug file or a compressed copy. */
bool catalog_is_called(const char *path, const char *name);
/* False if @file is too unlikely to be @name to be worth unpacking. */
bool catalog_may_be(const struct catalog *catalog,
		    const struct catalog_file *file, const char *name);

void catalog_explain(struct catalog *catalog, const char *path);
/* As symbols_identity() gives it. Code is hashed on the first call. */
const char *catalog_identity(struct catalog_file *file);

#endif
