// SPDX-License-Identifier: GPL-2.0-or-later
/* Shares the memory for names, and the reading of them, among users. */
#include "runtimes/name_budget.h"

#include "util/clock.h"
#include "util/free_memory.h"
#include "util/vec.h"

#define MIN_BYTES (1u << 20)
#define SHARE_OF_FREE_MEMORY 8
/* Finding whom to evict takes a search, so each search frees this much. */
#define EVICTION_BYTES (64u << 10)
#define DECAY_GAP_NS (100 * NS_PER_MS)

/* It outlives its holders until its reading is forgotten. */
struct name_user {
	uid_t uid;
	size_t bytes;
	uint64_t recent_reads;
	VEC(struct name_holder *) holders;
};

pthread_mutex_t name_budget_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	VEC(struct name_user *) users;
	size_t bytes, max_bytes;
	uint64_t recent_reads, decayed_ns;
} budget;

/* Forgets @amount of the recent reading, from each in proportion. */
static void forget_reads(uint64_t amount)
{
	double kept = amount < budget.recent_reads ?
			      1 - (double)amount / (double)budget.recent_reads :
			      0;
	size_t count = 0;

	budget.recent_reads = 0;
	vec_for_each(each, &budget.users) {
		struct name_user *user = *each;

		user->recent_reads =
			(uint64_t)(kept * (double)user->recent_reads);
		budget.recent_reads += user->recent_reads;
		vec_for_each(holder, &user->holders)
			(*holder)->recent_reads =
				(uint64_t)(kept *
					   (double)(*holder)->recent_reads);
		if (user->holders.count || user->recent_reads) {
			budget.users.items[count++] = user;
		} else {
			vec_free(&user->holders);
			free(user);
		}
	}
	budget.users.count = count;
}

static void decay(void)
{
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t elapsed_ns = now_ns - budget.decayed_ns;

	if (elapsed_ns < DECAY_GAP_NS)
		return;
	budget.decayed_ns = now_ns;
	forget_reads(elapsed_ns / NS_PER_MS * NAME_BUDGET_READ_RATE / 1000);
}

void name_budget_reset(size_t max_bytes)
{
	budget.max_bytes = max_bytes;
	forget_reads(UINT64_MAX);
}

static struct name_user *user_of(uid_t uid)
{
	struct name_user *user;

	vec_for_each(each, &budget.users)
		if ((*each)->uid == uid)
			return *each;
	user = xcalloc(1, sizeof(*user));
	user->uid = uid;
	vec_push(&budget.users, user);
	return user;
}

void name_budget_join(struct name_holder *holder, uid_t uid)
{
	if (!budget.max_bytes) {
		uint64_t share = free_memory_bytes() / SHARE_OF_FREE_MEMORY;

		share = MIN(share, NAME_BUDGET_MAX_BYTES);
		name_budget_reset((size_t)MAX(share, MIN_BYTES));
	}
	decay();
	holder->user = user_of(uid);
	vec_push(&holder->user->holders, holder);
}

void name_budget_leave(struct name_holder *holder)
{
	struct name_user *user = holder->user;

	if (!user)
		return;
	name_budget_give(holder, holder->bytes);
	vec_remove(&user->holders, holder);
	holder->user = NULL;
}

/* Another must hold clearly more, or two would take turns evicting each other. */
static struct name_holder *choose_victim(struct name_holder *asker)
{
	size_t most = asker->user->bytes + EVICTION_BYTES;
	struct name_user *user = asker->user;
	struct name_holder *victim = asker;

	vec_for_each(each, &budget.users) {
		if ((*each)->bytes > most) {
			user = *each;
			most = user->bytes;
		}
	}
	most = user == asker->user ? asker->bytes + EVICTION_BYTES : 0;
	vec_for_each(each, &user->holders) {
		if ((*each)->bytes > most) {
			victim = *each;
			most = victim->bytes;
		}
	}
	return victim;
}

bool name_budget_take(struct name_holder *holder, size_t bytes, bool evict_own)
{
	while (bytes > name_budget_free_bytes()) {
		struct name_holder *victim = choose_victim(holder);
		size_t before = victim->bytes;

		victim->lost_names = true;
		if (victim != holder || evict_own)
			victim->evict(victim, MIN(EVICTION_BYTES, before / 8));
		if (victim->bytes == before) {
			holder->lost_names = true;
			return false;
		}
	}
	holder->bytes += bytes;
	holder->user->bytes += bytes;
	budget.bytes += bytes;
	return true;
}

void name_budget_give(struct name_holder *holder, size_t bytes)
{
	holder->bytes -= bytes;
	holder->user->bytes -= bytes;
	budget.bytes -= bytes;
}

size_t name_budget_free_bytes(void)
{
	return budget.max_bytes - MIN(budget.bytes, budget.max_bytes);
}

/*
 * A user's reading counts twice against that user, and a process's three times.
 * So whoever has read less can always go on after those who read more must stop.
 */
uint64_t name_budget_read_allowance(const struct name_holder *holder)
{
	uint64_t used;

	decay();
	used = budget.recent_reads + holder->user->recent_reads +
	       holder->recent_reads;
	return (NAME_BUDGET_READ_BURST - MIN(used, NAME_BUDGET_READ_BURST)) / 3;
}

void name_budget_count_read(struct name_holder *holder, uint64_t bytes)
{
	holder->recent_reads += bytes;
	holder->user->recent_reads += bytes;
	budget.recent_reads += bytes;
}
