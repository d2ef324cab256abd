/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwind rules derived from machine code, for code that has no tables. */
#ifndef EHPROF_CFI_PROVIDERS_FROM_MACHINE_CODE_H
#define EHPROF_CFI_PROVIDERS_FROM_MACHINE_CODE_H

#include "cfi/cfi_provider.h"
#include "cfi/derive/range_analysis.h"

/* Why nothing can be derived for @isa, or NULL. */
const char *derive_obstacle(enum ehprof_isa isa);

extern const struct cfi_provider derive_provider;

/*
 * What derive_provider makes its rows from, given its @state. If its context has
 * no indexes, all the code counts as having no tables.
 */
void derive_spans(void *state, uint64_t start, uint64_t end, span_fn *report,
		  void *context);

#endif
