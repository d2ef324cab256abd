/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frees DSOs, with their files, unwind tables and interpreter layouts. */
#ifndef EHPROF_DSO_DSO_RELEASE_H
#define EHPROF_DSO_DSO_RELEASE_H

#include "dso/dso_table.h"

/* Hides a DSO from new samples, and leaves it for the sweeper to free. */
int ehprof_dso_release(struct ehprof_dso_table *dsos, unsigned long id);
/* The sweeper's job: waits for a grace period, and frees what was released. */
void ehprof_dso_release_reap(struct ehprof_dso_table *dsos);
/* Frees the whole table, once no sample, worker or sweeper can be running. */
void ehprof_dso_release_all(struct ehprof_dso_table *dsos);

#endif
