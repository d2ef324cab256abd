/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists the files below a folder that could describe a profiled program. */
#ifndef EHPROF_SYMBOLS_BUILD_TREE_H
#define EHPROF_SYMBOLS_BUILD_TREE_H

#include "util/error.h"
#include "util/vec.h"

typedef VEC(char *) path_vec;

/*
 * Adds their paths to @files, and opens none of them. Fails only if @top itself
 * cannot be read.
 */
struct error *build_tree_list(const char *top, path_vec *files);

#endif
