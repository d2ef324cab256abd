/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Evidence that JIT code sets the frame pointer, so that no caller was skipped. */
#ifndef EHPROF_RUNTIMES_GAP_CHECKS_H
#define EHPROF_RUNTIMES_GAP_CHECKS_H

#include "runtimes/jit/jit_symbols.h"
#include "runtimes/runtime_ops.h"
#include "util/map.h"
#include "util/user.h"

/*
 * The unwinder flags JIT frames whose callers it may have skipped. This holds
 * what is known, and what is yet to be read, to clear those flags in one
 * process. All zero is empty.
 */
struct gap_checks {
	struct map addresses; /* whose functions' prologues are wanted */
	bool has_read_options, has_jvm_option;
	bool has_new_addresses;
};

/* Whether all code of @jit_runtime, which may be NULL, is known to make frames. */
bool gap_checks_trust(const struct gap_checks *checks,
		      const struct runtime_ops *jit_runtime);
void gap_checks_want(struct gap_checks *checks,
		     const struct runtime_ops *jit_runtime,
		     struct jit_symbols *names, uint64_t address);
/*
 * Reads the process, and so may block. It keeps the addresses that have no name
 * yet, and tries those again when @is_final.
 */
void gap_checks_run(struct gap_checks *checks, const struct process_user *user,
		    struct jit_symbols *names, bool is_final);
/* Moves the outcome of a run, and what it has left, to @checks. */
void gap_checks_merge(struct gap_checks *checks, struct gap_checks *run);

#endif
