/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses between a walker and frame pointers for the generated code of a process. */
#ifndef EHPROF_RECORDER_WALK_CHOICE_H
#define EHPROF_RECORDER_WALK_CHOICE_H

#include "recorder/deferred_map_lists.h"
#include "recorder/dso_loader.h"

/* Has @backend send the stack copies that walkers may need. */
void walk_choice_begin(struct backend *backend);
/*
 * For @sample, whose copy has met generated code. It tells the backend too. Returns:
 *
 *   EHPROF_STOP_NONE        The code is left to frame pointers.
 *   EHPROF_STOP_NOT_LOADED  It is walked, or else @unread has to be read first.
 *   EHPROF_STOP_LOCK_BUSY   The sample's mappings are yet to come.
 */
enum ehprof_stop_reason
walk_choice_make(struct dso_loader *loader,
		 const struct deferred_map_lists *deferred,
		 const struct ehprof_sample *sample, struct dso **unread);
/* Whether @dso has been searched for a walker, or never will be. */
bool walk_choice_knows(const struct dso *dso);
/* Has the code that @sample's copy is at walked. @sample is lent to the job. */
struct walk_job *walk_choice_ask(struct walkers *walkers,
				 const struct deferred_map_lists *deferred,
				 struct ehprof_sample *sample);

#endif
