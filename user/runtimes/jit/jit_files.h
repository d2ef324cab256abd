/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the files in which one process names its JIT code. */
#ifndef EHPROF_RUNTIMES_JIT_JIT_FILES_H
#define EHPROF_RUNTIMES_JIT_JIT_FILES_H

#include "runtimes/jit/jit_symbols.h"
#include "util/user.h"

struct jit_files;

/* The process was running at @time_ns, on the monotonic clock. */
struct jit_files *jit_files_new(const struct process_user *user,
				uint64_t time_ns);
void jit_files_free(struct jit_files *jit);
struct jit_symbols *jit_files_symbols(struct jit_files *jit);

/*
 * Reads what has been added to the files, with the rights of @user, and keeps
 * no descriptor. @is_final says that the names are about to be used. It may
 * block, and one thread at a time calls it. Returns advice, or NULL.
 */
const char *jit_files_refresh(struct jit_files *jit,
			      const struct process_user *user, bool is_final);
/* Whether it has a perf map, whose lines are dated by when they are seen. */
bool jit_files_need_watching(const struct jit_files *jit);

#endif
