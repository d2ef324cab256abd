// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The mutexes of glibc and musl. Other locks wait on futexes too, so every field of
 * a mutex has to fit.
 */
#include "recorder/threads/futex_wait.h"

#include <errno.h>
#include <linux/futex.h>

#include "backend/event_types.h"
#include "ehprof/unwind/isa.h"

#define COMMAND_MASK 0x7f
#define LOCK_PI2 13
#define MAX_TID (1 << 22)
#define MAX_USERS (1 << 20)

#define GLIBC_CONTENDED 2
#define GLIBC_TYPE 0x3
#define GLIBC_RECURSIVE 0x1
#define GLIBC_ROBUST 0x10
#define GLIBC_SHARED 0x80
#define GLIBC_ELISION 0x300

#define MUSL_TYPE 0x7 /* recursive, error-checking or robust */
#define MUSL_SHARED 0x80

bool futex_wait_from_regs(const struct ehprof_regs *regs,
			  struct futex_wait *out)
{
	const struct ehprof_isa_info *isa = ehprof_isa_info(regs->isa);
	const struct ehprof_futex_call *call;
	uint64_t number;
	uint32_t needed;

	if (!isa)
		return false;
	call = &futex_calls[regs->isa];
	needed = 1U << call->number_reg | 1U << call->address |
		 1U << call->operation | 1U << call->value |
		 1U << call->timeout;
	number = regs->reg[call->number_reg];
	*out = (struct futex_wait){
		.address = regs->reg[call->address],
		.operation = (uint32_t)regs->reg[call->operation],
		.value = (uint32_t)regs->reg[call->value],
		.has_long_words = isa->word_size == 8,
	};
	return (regs->valid & needed) == needed &&
	       (number == call->number || number == call->number_time64) &&
	       !regs->reg[call->timeout] && out->address && !(out->address % 4);
}

static bool is_tid(uint32_t number)
{
	return number && number <= MAX_TID;
}

/* Its fields are lock, count, owner, and then users and kind in either order. */
static uint32_t glibc_holder(const struct futex_wait *wait)
{
	const uint32_t *field = wait->words + 1;
	uint32_t count = field[1], owner = field[2];
	uint32_t users = field[wait->has_long_words ? 3 : 4];
	uint32_t kind = field[wait->has_long_words ? 4 : 3];
	bool counts = kind & GLIBC_ROBUST ||
		      (kind & GLIBC_TYPE) == GLIBC_RECURSIVE;

	if (kind & ~(GLIBC_TYPE | GLIBC_ROBUST | GLIBC_SHARED |
		     GLIBC_ELISION) ||
	    !is_tid(owner) || !users || users > MAX_USERS || counts != !!count)
		return 0;
	return wait->value == (kind & GLIBC_ROBUST ? owner | FUTEX_WAITERS :
						     GLIBC_CONTENDED) ?
		       owner :
		       0;
}

/* Its fields are type, lock and waiters. A default mutex has EBUSY for a holder. */
static bool is_musl_mutex(const struct futex_wait *wait, uint32_t *holder)
{
	uint32_t type = wait->words[0], waiters = wait->words[2];
	uint32_t owner = wait->value & ~FUTEX_WAITERS;

	*holder = type & MUSL_TYPE ? owner : 0;
	return !(type & ~(MUSL_TYPE | MUSL_SHARED)) &&
	       wait->value & FUTEX_WAITERS && waiters && waiters <= MAX_USERS &&
	       (type & MUSL_TYPE ? is_tid(owner) : owner == EBUSY);
}

struct mutex_wait futex_wait_find_mutex(const struct futex_wait *wait)
{
	uint32_t command = wait->operation & COMMAND_MASK,
		 word = wait->words[1];
	struct mutex_wait found = {
		.address = wait->address,
		.is_shared = !(wait->operation & FUTEX_PRIVATE_FLAG),
	};
	const struct mutex_wait none = { 0 };

	/* With priority inheritance, the kernel itself sets the word's format. */
	if (command == FUTEX_LOCK_PI || command == LOCK_PI2) {
		found.holder = word & FUTEX_TID_MASK;
		return is_tid(found.holder) ? found : none;
	}
	if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) ||
	    word != wait->value)
		return none;
	found.holder = glibc_holder(wait);
	if (found.holder)
		return found;
	found.address -= sizeof(uint32_t);
	return is_musl_mutex(wait, &found.holder) ? found : none;
}
