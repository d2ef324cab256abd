/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder's files share: the rule cache and one unwind's state. */
#ifndef EHPROF_UNWIND_UNWIND_INTERNAL_H
#define EHPROF_UNWIND_UNWIND_INTERNAL_H

#include "ehprof/unwind/cfi.h"

enum ehprof_rule_kind {
	EHPROF_RULE_EMPTY,
	/* The fast path: a return address at a fixed place from sp or fp. */
	EHPROF_RULE_FROM_SP,
	EHPROF_RULE_FROM_FP,
	EHPROF_RULE_OUTERMOST,
	EHPROF_RULE_NO_INFO,
	EHPROF_RULE_IN_LINK, /* the return address is still in its register */
	EHPROF_RULE_FROM_OTHER,
	EHPROF_RULE_COMPLEX /* does not fit, so it is interpreted each time */
};

#define EHPROF_RULE_SLOTS 11
#define EHPROF_NEAR \
	(1 << 28) /* the fast path's most stack, and largest offset */
#define EHPROF_FAR (1 << 30)
/* As @fp_slot: the rule holds only the return address, and loses the rest. */
#define EHPROF_PARTIAL (-128)

/* A row in 32 bytes. Slots count words. */
struct ehprof_rule {
	u64 frame;
	/*
	 * From @cfa_reg; the CFA's offset if nothing is saved. Unless the kind is
	 * FROM_SP, EHPROF_FAR is added, so that one test sends the fast path away.
	 */
	s32 ra_offset;
	u32 saved; /* the registers in @slot, which leaves out fp */
	s16 ra_slot; /* the same place, from the CFA */
	u8 kind;
	u8 cfa_reg : 7, call_sites_only : 1;
	s8 fp_slot; /* from @ra_slot, as are those below; 0 if not saved */
	s8 slot[EHPROF_RULE_SLOTS];
};

#define EHPROF_CACHE_BITS 11
#define EHPROF_SHIFTS 64

/* Two ways, one cache line. An empty way has a frame word of 0. */
struct ehprof_cache {
	struct ehprof_rule set[(1 << EHPROF_CACHE_BITS) + EHPROF_SHIFTS][2];
};

#define EHPROF_KNOWN_MAPPINGS 8 /* of code, and as many ranges of memory */
#define EHPROF_EXPRESSION_DEPTH 32

/* Where the fast path is. It sees @span bytes from the first stack pointer on. */
struct ehprof_fast_state {
	u64 *out, *limit;
	unsigned long return_address, stack, span;
	unsigned long sp; /* as an offset from @stack */
	const struct ehprof_exec_mapping *mapping;
	struct ehprof_rule *sets; /* of its DSO */
	/* Where fp was last saved, or 0. Few frames need it loaded. */
	unsigned long fp_slot;
	/* In the second pass, the registers whose places are in @restored. */
	u32 saved;
};

struct ehprof_scratch {
	const struct ehprof_isa_info *isa;
	u64 word_mask;
	u64 pc_mask; /* clears a signature or the Thumb bit */
	struct ehprof_fast_state fast;
	unsigned int stack_switches;
	unsigned int gap_lookups; /* of words in the frames of JIT code */

	/* The host's answers in this unwind, since asking again is costly. */
	unsigned int nr_mappings, nr_ranges;
	struct ehprof_exec_mapping mappings[EHPROF_KNOWN_MAPPINGS];
	struct ehprof_memory_range ranges[EHPROF_KNOWN_MAPPINGS];
	struct ehprof_memory_range range; /* that of the last read */
	unsigned long faulted; /* has ehprof_page_bit() of each absent page */

	/* If @has_cfi, @cfi holds the row for @cfi_frame. */
	bool has_cfi;
	u64 cfi_frame;
	struct ehprof_cfi cfi;

	u64 restored[EHPROF_NR_REGS];
	u64 operands[EHPROF_EXPRESSION_DEPTH];
	/* Some of an interpreter's memory. It is aligned, and so within a page. */
	union ehprof_line {
		u64 wide[16];
		u32 narrow[32];
	} line;
};

static inline bool ehprof_stop_needs_stack_copy(enum ehprof_stop_reason stop)
{
	return stop >= EHPROF_STOP_NOT_LOADED && stop <= EHPROF_STOP_BUDGET;
}

/* The first set for a DSO. It differs, so that copies of a binary do not collide. */
static __always_inline struct ehprof_rule *
ehprof_cache_sets(struct ehprof_cache *cache, u64 frame)
{
	return cache->set[(frame >> 40) % EHPROF_SHIFTS];
}

/* This is too hot for a multiply. */
static __always_inline struct ehprof_rule *
ehprof_cache_set(struct ehprof_rule *sets, u32 frame)
{
	/* Only where instructions are aligned do the low bits need help. */
	u32 high = EHPROF_UNALIGNED_CODE ? 0 : frame >> (EHPROF_CACHE_BITS - 6);
	u32 at = (frame << 6 ^ high) & ((1 << EHPROF_CACHE_BITS) - 1) << 6;

	return (struct ehprof_rule *)((char *)sets + at);
}

static inline s32 ehprof_ra_offset(const struct ehprof_rule *rule)
{
	return rule->ra_offset -
	       (rule->kind == EHPROF_RULE_FROM_SP ? 0 : EHPROF_FAR);
}

static __always_inline bool ehprof_is_partial(const struct ehprof_rule *rule)
{
	return !EHPROF_CALLS_PUSH && rule->fp_slot == EHPROF_PARTIAL;
}

static inline unsigned int ehprof_ra_column(const struct ehprof_isa_info *isa)
{
	return isa->link == EHPROF_NO_COLUMN ? isa->pc : isa->link;
}

/* A load from an absent page takes an exception, which costs this many steps. */
#define EHPROF_FAULT_STEPS 64
#define ehprof_page_bit(address) (1UL << ((address) >> 12) % (8 * sizeof(long)))

/* Loads 4 bytes or a long, at an aligned address inside a range. */
static __always_inline bool
ehprof_try_load(struct ehprof_unwinder *unwinder, unsigned long address,
		unsigned long bias, unsigned int size, unsigned long *value)
{
	unsigned long whole = 0;
	u32 half = 0;

	if (ehprof_rarely(size == 4 ? ehprof_load(half, address + bias) :
				      ehprof_load(whole, address + bias))) {
		unwinder->scratch->faulted |= ehprof_page_bit(address);
		unwinder->budget -= EHPROF_FAULT_STEPS;
		return false;
	}
	*value = whole | half;
	return true;
}

/* target_access.c */
enum ehprof_stop_reason
ehprof_exec_mapping_at(struct ehprof_unwinder *unwinder, u64 address,
		       const struct ehprof_exec_mapping **mapping);
/* Makes the range that holds @address the scratch's @range. */
enum ehprof_stop_reason ehprof_range_at(struct ehprof_unwinder *unwinder,
					u64 address);
/* Reads 1 to 8 bytes at any address, and leaves their range current. */
enum ehprof_stop_reason ehprof_read(struct ehprof_unwinder *unwinder,
				    u64 address, unsigned int size, u64 *value);
enum ehprof_stop_reason ehprof_register(const struct ehprof_unwinder *unwinder,
					u64 column, u64 *value);

/* rule_cache.c: puts the rule for @frame, which the cache lacks, into it. */
enum ehprof_stop_reason ehprof_rule_add(struct ehprof_unwinder *unwinder,
					void *dso, u64 frame, bool is_leaf);
/* Puts the row that @rule stands for in the scratch's @cfi. */
enum ehprof_stop_reason ehprof_rule_expand(struct ehprof_unwinder *unwinder,
					   void *dso,
					   const struct ehprof_rule *rule);
/* Likewise for a frame that ends at @cfa, and has @saved at the addresses in @restored. */
void ehprof_row_of_slots(struct ehprof_unwinder *unwinder, u32 saved, u64 cfa);

/* cfi_expression.c: @cfa, if given, is the first operand. */
enum ehprof_stop_reason ehprof_evaluate(struct ehprof_unwinder *unwinder,
					u32 offset, const u64 *cfa, u64 *value);

/* cfi_step.c: turns the unwinder's registers into the caller's. */
enum ehprof_stop_reason ehprof_step_by_row(struct ehprof_unwinder *unwinder);

#endif
