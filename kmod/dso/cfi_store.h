/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds the unwind tables and interpreter layouts that the reader uploads. */
#ifndef EHPROF_DSO_CFI_STORE_H
#define EHPROF_DSO_CFI_STORE_H

#include "dso/dso_table.h"
#include "ehprof/unwind/unwinder.h"

/* Under RCU. Charges its work to @budget. */
bool ehprof_cfi_store_find(struct ehprof_dso *dso, u64 frame,
			   struct ehprof_table *table, s32 *budget);
int ehprof_cfi_store_upload(struct ehprof_dso_table *dsos,
			    const struct ehprof_upload *upload);
int ehprof_cfi_store_attach(struct ehprof_dso_table *dsos,
			    const struct ehprof_interp_layout *layout);
/* Evicts tables until @size more bytes fit, if they can. It may sleep. */
void ehprof_cfi_store_make_room(struct ehprof_dso_table *dsos, size_t size);
/* Frees what it holds for a DSO that no unwind can reach. Needs the mutex. */
void ehprof_cfi_store_drop(struct ehprof_dso_table *dsos,
			   struct ehprof_dso *dso);

#endif
