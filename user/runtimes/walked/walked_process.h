/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process with generated code, and the walks of its frames. */
#ifndef EHPROF_RUNTIMES_WALKED_WALKED_PROCESS_H
#define EHPROF_RUNTIMES_WALKED_WALKED_PROCESS_H

#include "runtimes/walked/walked_names.h"
#include "runtimes/walker_ops.h"
#include "util/user.h"
#include "util/work_pool.h"

/* One walk that has been asked for. */
struct walk_job {
	struct ehprof_sample *sample; /* with a stack copy, at generated code */
	struct ehprof_mapping *late_mappings; /* if the copy's own are not all */
	size_t nr_late_mappings;
	uint32_t twin_id;
	bool may_be_put_off;
	uint64_t again_ns; /* if not 0, it has been */
	bool is_done, is_abandoned; /* the latter's sample is its own to free */

	/* The result. With no reason, the unwind goes on from @regs. */
	bool is_declined; /* the code is left to frame pointers */
	enum ehprof_stop_reason reason;
	struct ehprof_regs regs;
	uint64_t missing_address;
	VEC(uint64_t) frames; /* those that it has added */
};

struct walked_process {
	struct process_user user;
	struct walker_dso *dso; /* NULL unless it has a walker */
	uint64_t anchor_address;
	uint32_t twin_id; /* of the DSO's walked code, where that is mapped again */
	bool is_plain; /* its JIT code is left to frame pointers */
	uint64_t used_ns, progress_ns;
	struct work work;
	VEC(struct walk_job *) jobs; /* that are yet to begin */
	VEC(struct walk_job *) put_off; /* oldest first */
	struct walked_names names;

	/* These belong to its work while that runs. */
	struct remote_memory memory;
	void *state;
	uint64_t retry_ns; /* before then, no state is opened */
	const char *hint; /* why it cannot have one */
	/* Under the name budget's lock. With a state and no bytes, it has been evicted. */
	struct name_holder state_holder;
};

void walk_job_free(struct walk_job *job);

struct walked_process *walked_process_new(const struct process_user *user);
void walked_process_free(struct walked_process *process);
/* Takes a copy of @dso. */
void walked_process_attach(struct walked_process *process,
			   const struct walker_dso *dso,
			   uint64_t anchor_address);
/* Fills in the result of @job. It may block. */
void walked_process_walk(struct walked_process *process, struct walk_job *job,
			 uint64_t batch_ns);
/* Closes the state if the name budget has no room for it. */
void walked_process_charge(struct walked_process *process);
bool walked_process_is_evicted(struct walked_process *process);
/* Frees all that a later walk can read again. */
void walked_process_close(struct walked_process *process);

#endif
