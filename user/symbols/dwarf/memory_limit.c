// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory that one binary's DWARF may take, within the limit on all of them. */
#include "symbols/dwarf/memory_limit.h"

#include "util/free_memory.h"
#include "util/thread.h"

#define MAX_PER_BINARY (sizeof(size_t) > 4 ? 8ULL << 30 : 1ULL << 30)
#define FIRST_GRANT (16U << 20)
/* For the rest of the reader, which cannot do without its memory. */
#define RESERVE (16U << 20)
#define BYTES_PER_FILE_BYTE 256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t used_by_all;

void memory_limit_init(struct memory_limit *budget, uint64_t max_total,
		       bool is_profiled)
{
	uint64_t room = free_memory_bytes();
	LOCKED(&lock);

	room = MIN(room, UINT64_MAX / 2) + used_by_all;
	room -= MIN(room, RESERVE);
	if (is_profiled)
		room /= 2;
	*budget = (struct memory_limit){
		.max_total = max_total ? MIN(max_total, room) : room
	};
	budget->is_set_by_free_memory = budget->max_total == room &&
					room < MAX_PER_BINARY;
}

const char *memory_limit_describe(const struct memory_limit *budget)
{
	return budget->is_set_by_free_memory ? "this machine can spare" :
					       "is allowed";
}

void memory_limit_earn(struct memory_limit *budget, uint64_t file_bytes)
{
	budget->earned += MIN(file_bytes, MAX_PER_BINARY) * BYTES_PER_FILE_BYTE;
}

bool memory_limit_take(struct memory_limit *budget, uint64_t bytes)
{
	uint64_t limit = MIN(FIRST_GRANT + budget->earned, MAX_PER_BINARY);
	LOCKED(&lock);

	if (bytes > limit - budget->used ||
	    used_by_all + bytes > budget->max_total)
		return false;
	budget->used += (size_t)bytes;
	used_by_all += bytes;
	return true;
}

void memory_limit_return(struct memory_limit *budget, size_t bytes)
{
	LOCKED(&lock);

	budget->used -= bytes;
	used_by_all -= bytes;
}
