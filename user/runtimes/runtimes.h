/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Frames that only a language's runtime can name: an interpreter's functions
 * and generated code. Any thread may call any of these. Processes are read on
 * threads of this module's own, which start when first needed.
 */
#ifndef EHPROF_RUNTIMES_RUNTIMES_H
#define EHPROF_RUNTIMES_RUNTIMES_H

#include <sys/types.h>

#include "ehprof/interp_layout.h"
#include "cfi/unwind_tables.h"
#include "profile/profile.h"

struct runtimes;

/* The user half of a sample, as the module wrote it. */
struct runtime_stack {
	pid_t pid, parent_pid;
	uint32_t exec_id;
	const uint64_t *user, *script;
	size_t nr_user, nr_interp;
	uid_t uid; /* these two are what the task opened files by */
	gid_t gid;
	uint64_t time_ns; /* of the sample, on the monotonic clock */

	/* runtimes_expand() changes this if it finds that frames are missing. */
	enum ehprof_stop_reason end;
	/*
	 * runtimes_expand() lowers this if generated code in the stack gets
	 * another name at some time after @time_ns.
	 */
	uint64_t same_until_ns;
};

struct runtimes *runtimes_new(void);
void runtimes_free(struct runtimes *all);

/*
 * Looks for a runtime in an attached object. Returns true if it holds an
 * interpreter, and @script is then to be given to the module.
 */
bool runtimes_add_dso(struct runtimes *all, uint32_t id, struct elf_file *obj,
		      struct unwind_tables *tables,
		      struct ehprof_interp_layout *script);
void runtimes_forget_dso(struct runtimes *all, uint32_t id);
void runtimes_forget_process(struct runtimes *all, pid_t pid, uint32_t exec_id);

/* Has the names for a new stack read soon. Never waits for a process. */
void runtimes_notice(struct runtimes *all, const struct runtime_stack *stack);
bool runtimes_has_jit_code(const struct runtime_stack *stack);
/* Brings names up to date, giving up at @deadline_ns on the monotonic clock. */
void runtimes_catch_up(struct runtimes *all, uint64_t deadline_ns);

/* A marker can follow each user frame. */
#define RUNTIME_MAX_LOCATIONS(stack) \
	(2 * (stack)->nr_user + (stack)->nr_interp + 1)

/*
 * @locations has one entry for each user frame, leaf first, and room for
 * RUNTIME_MAX_LOCATIONS. This sets those of generated code, puts the frames of
 * an interpreter in their places, marks where frames may be missing, and
 * returns the new length.
 */
size_t runtimes_expand(struct runtimes *all, struct runtime_stack *stack,
		       struct profile *profile, uint32_t *locations);

/* Advice that no earlier call has returned, or NULL. The text is static. */
const char *runtimes_next_hint(struct runtimes *all);

#endif
