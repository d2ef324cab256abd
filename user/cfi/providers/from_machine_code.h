/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwind rules derived from machine code, for code that has no tables. */
#ifndef EHPROF_CFI_PROVIDERS_FROM_MACHINE_CODE_H
#define EHPROF_CFI_PROVIDERS_FROM_MACHINE_CODE_H

#include "cfi/cfi_provider.h"
#include "cfi/derive/range_analysis.h"

/* Why nothing can be derived for @isa, or NULL. */
const char *derive_obstacle(enum ehprof_isa isa);

/*
 * Shrinks a chunk around @file_offset, so that rules are derived only close to
 * samples, and Capstone is not loaded for every program's start files. The
 * parts of one chunk never overlap. @state is derive_source's, or NULL.
 */
void derive_narrow(void *state, uint64_t file_offset, uint64_t *start,
		   uint64_t *end);

/*
 * What derive_source makes its rows from, given its @state. If that
 * was opened with no tables, all the code counts as having none.
 */
void derive_spans(void *state, uint64_t start, uint64_t end, span_fn *report,
		  void *context);
const struct machine *derive_machine(enum ehprof_isa isa);

#endif
