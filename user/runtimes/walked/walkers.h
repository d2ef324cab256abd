/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Has the frames of generated code walked, on threads of this module's own. Any thread
 * may call any of these, and none of them waits for a process.
 */
#ifndef EHPROF_RUNTIMES_WALKED_WALKERS_H
#define EHPROF_RUNTIMES_WALKED_WALKERS_H

#include "runtimes/runtime_ops.h"
#include "runtimes/walked/walked_process.h"

struct walkers;

/* @wake_fd is an eventfd, which is written when walks are done. */
struct walkers *walkers_new(int wake_fd);
void walkers_free(struct walkers *all);

/* Looks for a runtime in a DSO, and gives the code in it that is walked. */
void walkers_add_dso(struct walkers *all, uint32_t id, struct elf_file *elf,
		     struct code_ranges *code);
void walkers_forget_dso(struct walkers *all, uint32_t id);

enum walk_choice {
	WALK_UNKNOWN, /* no DSO that has been read so far has a walker */
	WALK_YES,
	WALK_NO,
	WALK_STALLED, /* its memory does not answer at present */
};

/* Whether the generated code of @sample's process is walked. */
enum walk_choice walkers_choose(struct walkers *all,
				const struct ehprof_sample *sample,
				const struct ehprof_mapping *mappings,
				size_t count);
/* Makes that WALK_NO, until mappings show a DSO that has a walker. */
void walkers_set_plain(struct walkers *all, const struct ehprof_sample *sample);

/* Follows WALK_YES. @job is lent until it is done or abandoned. */
void walkers_add_job(struct walkers *all, struct walk_job *job);
/* Begins the jobs that have been added. Returns how many batches have ever ended. */
uint64_t walkers_start(struct walkers *all);
bool walkers_job_is_done(struct walkers *all, const struct walk_job *job);
/* Returns false if it is done. Otherwise it takes @job and its sample. */
bool walkers_abandon_job(struct walkers *all, struct walk_job *job);
/* Whether there are jobs that are not stalled. */
bool walkers_are_busy(struct walkers *all);
/* How soon samples should be fetched again: @usual_ms, or less. */
int walkers_drain_ms(struct walkers *all, int usual_ms);

/* Keeps the names of the walked frames in @stack from being swept. */
void walkers_use_names(struct walkers *all, const struct runtime_stack *stack);
/* Whether the process of @stack has a runtime that is walked. */
bool walkers_serve(struct walkers *all, const struct runtime_stack *stack);
/* The location of a walked frame of @stack. */
uint32_t walkers_location(struct walkers *all,
			  const struct runtime_stack *stack, uint64_t frame,
			  struct profile *profile);
/* Frees what no stack that arrived from @horizon_ns on can need. */
void walkers_sweep(struct walkers *all, uint64_t horizon_ns);
/* The advice so far, by its number from 0, or NULL. The text is static. */
const char *walkers_hint(struct walkers *all, size_t index);

#endif
