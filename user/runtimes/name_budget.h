/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the names of JIT code and interpreted functions may cost: one limit on memory
 * and one on reading, for all recorders together, shared fairly among users and
 * then among each user's processes.
 */
#ifndef EHPROF_RUNTIMES_NAME_BUDGET_H
#define EHPROF_RUNTIMES_NAME_BUDGET_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NAME_BUDGET_MAX_BYTES (32u << 20)
#define NAME_BUDGET_HINT \
	"some generated code or script functions have no name because all names together outgrew their share of memory"

/*
 * Reading is counted in bytes, and other work as the bytes that take as long.
 * One process can read a third of the burst at once, and one user half.
 */
#define NAME_BUDGET_READ_BURST (256ULL << 20)
#define NAME_BUDGET_READ_RATE (3ULL << 20) /* a second */

/*
 * Guards the budget and every holder's names, since one holder's need makes
 * another drop names. It is held for each call below, and never while reading.
 */
extern pthread_mutex_t name_budget_lock;

/* The names of one kind in one process. */
struct name_holder {
	/* Gives back about @bytes, and at least one name if it has any. */
	void (*evict)(struct name_holder *holder, size_t bytes);
	struct name_user *user;
	size_t bytes;
	uint64_t recent_reads;
	bool lost_names; /* some were evicted or refused */
};

void name_budget_join(struct name_holder *holder, uid_t uid);
/* Gives back all that it holds. A holder that never joined may leave. */
void name_budget_leave(struct name_holder *holder);

/*
 * Makes room at the cost of whoever holds most. If that is @holder, it fails
 * unless @evict_own is set.
 */
bool name_budget_take(struct name_holder *holder, size_t bytes, bool evict_own);
void name_budget_give(struct name_holder *holder, size_t bytes);
size_t name_budget_free_bytes(void);

uint64_t name_budget_read_allowance(const struct name_holder *holder);
void name_budget_count_read(struct name_holder *holder, uint64_t bytes);

/* Sets the limit, which otherwise follows free memory, and forgets past reading. */
void name_budget_reset(size_t max_bytes);

#endif
