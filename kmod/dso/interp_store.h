/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds the interpreter layouts that the reader uploads. */
#ifndef EHPROF_DSO_INTERP_STORE_H
#define EHPROF_DSO_INTERP_STORE_H

#include "dso/dso_table.h"

int ehprof_interp_store_attach(struct ehprof_dso_table *dsos,
			       const struct ehprof_interp_layout *layout);
/* Frees the layout of a DSO that no unwind can reach. */
void ehprof_interp_store_drop(struct ehprof_dso_table *dsos,
			      struct ehprof_dso *dso);

#endif
