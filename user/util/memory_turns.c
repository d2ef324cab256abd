// SPDX-License-Identifier: GPL-2.0-or-later
/* A job can hang in a read of a user's file, so a turn that lasts is taken away. */
#include "util/memory_turns.h"

#include "util/clock.h"
#include "util/thread.h"

#define PATIENCE_NS (3 * NS_PER_SECOND)

static bool is_enabled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static struct condition ended;
static uint64_t last_turn, deadline_ns; /* the latter is 0 between turns */

void memory_turns_enable(void)
{
	is_enabled = true;
}

bool memory_turns_are_enabled(void)
{
	return is_enabled;
}

uint64_t memory_turn_begin(void)
{
	if (!is_enabled)
		return 0;
	LOCKED(&lock);

	while (clock_monotonic_ns() < deadline_ns)
		condition_wait_until(&ended, &lock, deadline_ns);
	deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
	return ++last_turn;
}

void memory_turn_end(const uint64_t *turn)
{
	if (!*turn)
		return;
	LOCKED(&lock);

	if (*turn != last_turn)
		return;
	deadline_ns = 0;
	condition_broadcast(&ended);
}
