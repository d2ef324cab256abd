/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes the chains of loads that describe an interpreter, and follows them. */
#ifndef EHPROF_RUNTIMES_LOAD_CHAIN_H
#define EHPROF_RUNTIMES_LOAD_CHAIN_H

#include "ehprof/interp_layout.h"
#include "runtimes/remote_memory.h"

/* Gives its base. */
void load_chain_identity(struct ehprof_load_chain *chain);
/* Adds a load of the pointer at @offset. */
void load_chain_pointer(struct ehprof_load_chain *chain, int offset);
/* Adds a last load, of a number of @size bytes that lies within one @word. */
void load_chain_number(struct ehprof_load_chain *chain, unsigned int word,
		       int offset, unsigned int size);

/* What the module would make of @value: 0 if a load fails. */
uint64_t load_chain_follow(const struct ehprof_load_chain *chain,
			   const struct remote_memory *memory,
			   unsigned int word, uint64_t value);

#endif
