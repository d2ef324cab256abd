// SPDX-License-Identifier: GPL-2.0-or-later
/* The rule cache: rows packed into rules, and rules unpacked into rows. */
#include "unwind_internal.h"

/* The search, the records' headers and the packing of the row. */
#define LOOKUP_STEPS 36

size_t ehprof_cache_size(void)
{
	return sizeof(struct ehprof_cache);
}

static enum ehprof_stop_reason interpret(struct ehprof_unwinder *unwinder,
					 void *dso, u64 frame)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	enum ehprof_stop_reason stop;

	if (unwinder->budget <= 0)
		return EHPROF_STOP_BUDGET;
	unwinder->budget -= LOOKUP_STEPS;
	unwinder->cache_misses++;
	scratch->has_cfi = false;
	stop = unwinder->ops->find_table(unwinder, dso, frame,
					 &scratch->cfi.table);
	if (!stop)
		stop = ehprof_cfi_interpret(&scratch->cfi, scratch->isa, frame,
					    &unwinder->budget);
	scratch->has_cfi = !stop;
	scratch->cfi_frame = frame;
	return stop;
}

/* Whether @column is saved at a whole number of words from the CFA. */
static __always_inline bool slot_of(const struct ehprof_row *row,
				    unsigned int column, unsigned int word,
				    s32 *slot)
{
	*slot = row->value[column] >> (word == 8 ? 3 : 2);
	return row->how[column] == EHPROF_AT_OFFSET &&
	       !(row->value[column] & (s32)(word - 1));
}

static bool pack_registers(const struct ehprof_cfi *cfi,
			   const struct ehprof_isa_info *isa,
			   struct ehprof_rule *rule)
{
	const struct ehprof_row *row = &cfi->row;
	unsigned int count = 0;
	u32 left;
	s32 slot;

	rule->saved = 0;
	rule->fp_slot = 0;
	for (left = row->touched; left; left &= left - 1) {
		unsigned int column = ehprof_lowest_bit(left);

		if (column == cfi->ra_column || row->how[column] == EHPROF_SAME)
			continue;
		if (column == isa->sp ||
		    !slot_of(row, column, isa->word_size, &slot))
			return false;
		slot -= rule->ra_slot;
		if (!slot || slot != (s8)slot || slot == EHPROF_PARTIAL)
			return false;
		if (column == isa->fp) {
			rule->fp_slot = (s8)slot;
		} else if (count < EHPROF_RULE_SLOTS) {
			rule->slot[count++] = (s8)slot;
			rule->saved |= 1U << column;
		} else {
			return false;
		}
	}
	return true;
}

static enum ehprof_rule_kind pack(const struct ehprof_cfi *cfi,
				  const struct ehprof_isa_info *isa,
				  struct ehprof_rule *rule)
{
	const struct ehprof_row *row = &cfi->row;
	bool in_link = cfi->ra_column == isa->link && !row->how[isa->link];
	s32 slot = 0;

	rule->call_sites_only = cfi->call_sites_only;
	if (row->how[cfi->ra_column] == EHPROF_UNDEFINED)
		return EHPROF_RULE_OUTERMOST;
	if (cfi->signal_frame || row->cfa_is_expression ||
	    row->cfa_reg == EHPROF_NO_COLUMN ||
	    row->cfa_offset & (isa->word_size - 1) ||
	    row->cfa_offset > EHPROF_NEAR || row->cfa_offset < -EHPROF_NEAR ||
	    cfi->ra_column != ehprof_ra_column(isa))
		return EHPROF_RULE_COMPLEX;
	if (!in_link && (!slot_of(row, cfi->ra_column, isa->word_size, &slot) ||
			 slot != (s16)slot))
		return EHPROF_RULE_COMPLEX;
	/* The fast path takes it that a call pushed the return address. */
	if (isa->link == EHPROF_NO_COLUMN && slot != -1)
		return EHPROF_RULE_COMPLEX;
	rule->ra_slot = (s16)slot;
	rule->cfa_reg = row->cfa_reg;
	rule->ra_offset = row->cfa_offset + slot * isa->word_size;
	if (!pack_registers(cfi, isa, rule)) {
		if (isa->link == EHPROF_NO_COLUMN || row->how[isa->sp])
			return EHPROF_RULE_COMPLEX;
		/* On ARM, the caller of main() saves nothing, as it never returns. */
		rule->fp_slot = EHPROF_PARTIAL;
	}
	if (in_link)
		return EHPROF_RULE_IN_LINK;
	if (row->cfa_reg == isa->sp && row->cfa_offset > 0)
		return EHPROF_RULE_FROM_SP;
	return row->cfa_reg == isa->fp ? EHPROF_RULE_FROM_FP :
					 EHPROF_RULE_FROM_OTHER;
}

enum ehprof_stop_reason ehprof_rule_add(struct ehprof_unwinder *unwinder,
					void *dso, u64 frame, bool is_leaf)
{
	struct ehprof_rule *way = ehprof_cache_set(
		ehprof_cache_sets(unwinder->cache, frame), (u32)frame);
	enum ehprof_stop_reason stop = interpret(unwinder, dso, frame);

	if (stop && stop != EHPROF_STOP_NO_INFO)
		return stop;
	/* Leaves are many and seldom recur, so they never displace a caller. */
	if (is_leaf && way[0].kind)
		way++;
	else if (way[0].kind)
		way[1] = way[0];
	way->frame = frame;
	way->call_sites_only = false;
	way->ra_offset = 0;
	way->kind = stop ? EHPROF_RULE_NO_INFO :
			   pack(&unwinder->scratch->cfi, unwinder->scratch->isa,
				way);
	if (way->kind != EHPROF_RULE_FROM_SP)
		way->ra_offset += EHPROF_FAR;
	return EHPROF_STOP_NONE;
}

static void unpack_slot(struct ehprof_row *row, unsigned int column, s32 offset)
{
	row->how[column] = EHPROF_AT_OFFSET;
	row->value[column] = offset;
	row->touched |= 1U << column;
}

static void begin_row(struct ehprof_scratch *scratch, u8 cfa_reg, s32 offset)
{
	struct ehprof_row *row = &scratch->cfi.row;

	scratch->has_cfi = false;
	scratch->cfi.ra_column = (u8)ehprof_ra_column(scratch->isa);
	scratch->cfi.signal_frame = false;
	__builtin_memset(row->how, EHPROF_SAME, sizeof(row->how));
	row->touched = 0;
	row->cfa_is_expression = false;
	row->cfa_reg = cfa_reg;
	row->cfa_offset = offset;
}

void ehprof_row_of_slots(struct ehprof_unwinder *unwinder, u32 saved, u64 cfa)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	u8 sp = scratch->isa->sp;

	begin_row(scratch, sp, (s32)(cfa - unwinder->regs.reg[sp]));
	for (; saved; saved &= saved - 1)
		unpack_slot(&scratch->cfi.row, ehprof_lowest_bit(saved),
			    (s32)(scratch->restored[ehprof_lowest_bit(saved)] -
				  cfa));
}

enum ehprof_stop_reason ehprof_rule_expand(struct ehprof_unwinder *unwinder,
					   void *dso,
					   const struct ehprof_rule *rule)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	const struct ehprof_isa_info *isa = scratch->isa;
	struct ehprof_row *row = &scratch->cfi.row;
	const s8 *slot = rule->slot;
	u32 left;

	if (scratch->has_cfi && scratch->cfi_frame == rule->frame)
		return EHPROF_STOP_NONE;
	if (rule->kind == EHPROF_RULE_COMPLEX || ehprof_is_partial(rule))
		return interpret(unwinder, dso, rule->frame);

	begin_row(scratch, rule->cfa_reg,
		  ehprof_ra_offset(rule) - rule->ra_slot * isa->word_size);
	if (rule->kind != EHPROF_RULE_IN_LINK)
		unpack_slot(row, ehprof_ra_column(isa),
			    rule->ra_slot * isa->word_size);
	if (rule->fp_slot)
		unpack_slot(row, isa->fp,
			    (rule->ra_slot + rule->fp_slot) * isa->word_size);
	for (left = rule->saved; left; left &= left - 1)
		unpack_slot(row, ehprof_lowest_bit(left),
			    (rule->ra_slot + *slot++) * isa->word_size);
	return EHPROF_STOP_NONE;
}
