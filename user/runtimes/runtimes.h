/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Frames that only a language's runtime can name: an interpreter's functions
 * and JIT code. Any thread may call any of these. Processes are read on
 * threads of this module's own, which start when first needed.
 */
#ifndef EHPROF_RUNTIMES_RUNTIMES_H
#define EHPROF_RUNTIMES_RUNTIMES_H

#include "profile/profile.h"
#include "runtimes/runtime_ops.h"
#include "runtimes/walked/walkers.h"

struct runtimes;

struct runtimes *runtimes_new(void);
void runtimes_free(struct runtimes *all);
/* Comes before all other calls, if at all. The result is lent. */
struct walkers *runtimes_start_walkers(struct runtimes *all, int wake_fd);
/* NULL unless they have been started. */
struct walkers *runtimes_walkers(const struct runtimes *all);

/*
 * Looks for a runtime in an attached DSO. Returns true if it holds an
 * interpreter, and @layout is then to be given to the backend.
 */
bool runtimes_add_dso(struct runtimes *all, uint32_t id, struct elf_file *elf,
		      struct unwind_tables *tables,
		      struct ehprof_interp_layout *layout);
/* Returns true if @frame is in a DSO that has such a layout. */
bool runtimes_find_layout(struct runtimes *all, uint64_t frame,
			  struct ehprof_interp_layout *layout);
void runtimes_forget_dso(struct runtimes *all, uint32_t id);
void runtimes_forget_process(struct runtimes *all, pid_t pid, uint32_t exec_id);

/* Has the names for a new stack read soon. Never waits for a process. */
void runtimes_notice(struct runtimes *all, const struct runtime_stack *stack);
/* Whether any frame is a bare address. */
bool runtimes_has_jit_code(const struct runtime_stack *stack);
/* Brings names up to date, giving up at @deadline_ns on the monotonic clock. */
void runtimes_catch_up(struct runtimes *all, uint64_t deadline_ns);

/*
 * @locations has one entry for each user frame, leaf first, and room for
 * RUNTIME_MAX_LOCATIONS. This sets those of JIT code, puts the frames of
 * an interpreter in their places, marks where frames may be missing, and
 * returns the new length.
 */
size_t runtimes_expand(struct runtimes *all, struct runtime_stack *stack,
		       struct profile *profile, uint32_t *locations);

/* Advice that no earlier call has returned, or NULL. The text is static. */
const char *runtimes_next_hint(struct runtimes *all);

#endif
