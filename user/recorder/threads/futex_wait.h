/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells from a sleeping thread's registers and memory which mutex it waits for. */
#ifndef EHPROF_RECORDER_THREADS_FUTEX_WAIT_H
#define EHPROF_RECORDER_THREADS_FUTEX_WAIT_H

#include "ehprof/regs.h"

#define FUTEX_WAIT_WORDS 6

/* A wait that has no time limit. */
struct futex_wait {
	uint64_t address;
	uint32_t operation, value;
	bool has_long_words;
	/* The memory from one word before @address on, which the caller reads. */
	uint32_t words[FUTEX_WAIT_WORDS];
};

struct mutex_wait {
	uint64_t address; /* of the pthread_mutex_t; 0 if it waits for none */
	/* The holder's tid in its own pid namespace, or 0 if the mutex has none. */
	uint32_t holder;
	bool is_shared; /* the holder may be in another process */
};

/* Returns false unless @regs are those of such a wait. */
bool futex_wait_from_regs(const struct ehprof_regs *regs,
			  struct futex_wait *out);
struct mutex_wait futex_wait_find_mutex(const struct futex_wait *wait);

#endif
