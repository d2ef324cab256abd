/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a DSO's file reachable, and opens it for the reader. */
#ifndef EHPROF_DSO_DSO_FILE_H
#define EHPROF_DSO_DSO_FILE_H

#include "dso/dso_table.h"

void ehprof_dso_file_want(struct ehprof_dso_table *dsos, struct ehprof_dso *dso,
			  struct file *file);

/* Keeps @file, if any, within the reader's reach for a while. Under RCU. */
static inline void ehprof_dso_file_keep(struct ehprof_dso_table *dsos,
					struct ehprof_dso *dso,
					struct file *file)
{
	ehprof_assert(rcu_read_lock_held());
	if (atomic_read(&dso->file_ref) != EHPROF_FILE_REF_WANTED && file)
		ehprof_dso_file_want(dsos, dso, file);
}

/* The worker's job: turns files into paths, and announces new DSOs. */
void ehprof_dso_file_convert_refs(struct ehprof_dso_table *dsos);
/* The sweeper's job: drops idle paths. Returns true while some are left. */
bool ehprof_dso_file_expire(struct ehprof_dso_table *dsos);
/* Drops the references of a DSO that nothing else can reach. It may sleep. */
void ehprof_dso_file_drop(struct ehprof_dso *dso);

/* Serves DESCRIBE, OPEN, VERIFY and READ_VDSO. */
int ehprof_dso_file_serve(struct ehprof_dso_table *dsos, unsigned int command,
			  unsigned long id, void *request);

#endif
