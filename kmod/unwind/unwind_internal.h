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

#define EHPROF_RULE_SLOTS 10

/* A row in 32 bytes. Slots count words. */
struct ehprof_rule {
	u64 frame;
	s32 ra_offset; /* from @cfa_reg; the CFA's offset if nothing is saved */
	u32 saved; /* the registers in @slot, which leaves out fp */
	s16 ra_slot; /* the same place, from the CFA */
	u8 kind;
	u8 cfa_reg;
	bool call_sites_only;
	s8 fp_slot; /* from @ra_slot, as are those below; 0 if not saved */
	s8 slot[EHPROF_RULE_SLOTS];
};

#define EHPROF_CACHE_BITS 11

/* Two ways, one cache line. */
struct ehprof_cache {
	struct ehprof_rule set[1 << EHPROF_CACHE_BITS][2];
};

#define EHPROF_KNOWN_MAPPINGS 8
#define EHPROF_EXPRESSION_DEPTH 32

struct ehprof_scratch {
	const struct ehprof_isa_info *isa;
	u64 word_mask;
	u64 pc_mask; /* clears a signature or the Thumb bit */
	unsigned int stack_switches;
	unsigned int gap_lookups; /* of words in the frames of JIT code */

	/* The host's answers in this unwind, since asking again is costly. */
	struct ehprof_memory_range range, earlier_range;
	unsigned int nr_mappings;
	struct ehprof_exec_mapping mappings[EHPROF_KNOWN_MAPPINGS];

	/* If @has_cfi, @cfi holds the row for @cfi_frame. */
	bool has_cfi;
	u64 cfi_frame;
	struct ehprof_cfi cfi;

	u64 restored[EHPROF_NR_REGS];
	u64 operands[EHPROF_EXPRESSION_DEPTH];
};

static inline bool ehprof_stop_needs_stack_copy(enum ehprof_stop_reason stop)
{
	return stop >= EHPROF_STOP_NOT_LOADED && stop <= EHPROF_STOP_BUDGET;
}

/* Spreads DSOs over the cache. It is the same all through a mapping. */
static __always_inline u32 ehprof_cache_salt(u64 frame)
{
	return (u32)(frame >> 40) * 0x9e3779b1;
}

/* @key is a frame word plus its salt. This is too hot for a multiply. */
static __always_inline struct ehprof_rule *
ehprof_cache_set(struct ehprof_cache *cache, u32 key)
{
	/* Only where instructions are aligned do the low bits need help. */
	u32 high = EHPROF_UNALIGNED_CODE ? 0 : key >> (EHPROF_CACHE_BITS - 6);
	u32 at = (key << 6 ^ high) & (sizeof(*cache) - sizeof(cache->set[0]));

	return (struct ehprof_rule *)((char *)cache + at);
}

static __always_inline struct ehprof_rule *
ehprof_cache_set_of(struct ehprof_cache *cache, u64 frame)
{
	return ehprof_cache_set(cache, (u32)frame + ehprof_cache_salt(frame));
}

/* A load from an absent page takes an exception, which costs this many steps. */
#define EHPROF_FAULT_STEPS 64

/* Loads an aligned word. A 32-bit kernel has no load of 8 bytes. */
static __always_inline bool ehprof_load_word(unsigned long where,
					     unsigned int word, u64 *value)
{
	unsigned long whole;
	u32 low, high = 0;

	if (word == sizeof(whole)) {
		if (ehprof_load(whole, where))
			return false;
		*value = whole;
		return true;
	}
	if (ehprof_load(low, where) ||
	    (word == 8 && ehprof_load(high, where + 4)))
		return false;
	*value = (u64)high << 32 | low;
	return true;
}

/* target_access.c */
enum ehprof_stop_reason
ehprof_exec_mapping_at(struct ehprof_unwinder *unwinder, u64 address,
		       const struct ehprof_exec_mapping **mapping);
/* A second try at 4 or 8 aligned bytes in a range, after their load faulted. */
enum ehprof_stop_reason ehprof_read_absent(struct ehprof_unwinder *unwinder,
					   u64 address, unsigned int size,
					   u64 *value);
/* Reads 1 to 8 bytes at any address, and leaves their range current. */
enum ehprof_stop_reason ehprof_read(struct ehprof_unwinder *unwinder,
				    u64 address, unsigned int size, u64 *value);
enum ehprof_stop_reason ehprof_register(const struct ehprof_unwinder *unwinder,
					u64 column, u64 *value);

/* rule_cache.c */
enum ehprof_stop_reason ehprof_rule_at(struct ehprof_unwinder *unwinder,
				       void *dso, u64 frame, bool is_leaf,
				       const struct ehprof_rule **rule);
/* Puts the row that @rule stands for in the scratch's @cfi. */
enum ehprof_stop_reason ehprof_rule_expand(struct ehprof_unwinder *unwinder,
					   void *dso,
					   const struct ehprof_rule *rule);

/* cfi_expression.c: @cfa, if given, is the first operand. */
enum ehprof_stop_reason ehprof_evaluate(struct ehprof_unwinder *unwinder,
					u32 offset, const u64 *cfa, u64 *value);

/* cfi_step.c: turns the unwinder's registers into the caller's. */
enum ehprof_stop_reason ehprof_step_by_row(struct ehprof_unwinder *unwinder);

#endif
