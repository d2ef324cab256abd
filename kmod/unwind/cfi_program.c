// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs call frame instructions (DWARF 5, 6.4.2) up to one address. */
#include "ehprof/unwind/cfi.h"

struct machine {
	struct ehprof_cursor cur;
	struct ehprof_cfi *cfi;
	/* From the current row's address to the one wanted. Below 0, done. */
	s64 ahead;
	unsigned int depth;
	unsigned int last_column;
};

static __always_inline s32 narrow(struct machine *m, u64 value)
{
	if (ehprof_rarely((u64)(s64)(s32)value != value))
		cursor_fail(&m->cur);
	return (s32)value;
}

static __always_inline void set_rule(struct machine *m, u64 column,
				     enum ehprof_how how, u64 value)
{
	struct ehprof_row *row = &m->cfi->row;

	if (column > m->last_column)
		return;
	row->how[column] = (u8)how;
	row->value[column] = narrow(m, value);
	row->touched |= 1U << (column & 31);
}

static __always_inline void set_offset(struct machine *m, u64 column,
				       enum ehprof_how how, u64 factored)
{
	set_rule(m, column, how, factored * m->cfi->cie.data_align);
}

static __always_inline void restore(struct machine *m, u64 column)
{
	const struct ehprof_row *initial = &m->cfi->initial;

	if (column <= m->last_column)
		set_rule(m, column, initial->how[column],
			 (u64)(s64)initial->value[column]);
}

static __always_inline void advance(struct machine *m, u64 delta)
{
	m->ahead -= (s64)(delta * m->cfi->cie.code_align);
}

static __always_inline u8 take_column(struct machine *m)
{
	u64 column = cursor_uleb(&m->cur);

	return column > m->last_column ? EHPROF_NO_COLUMN : (u8)column;
}

/* Steps over an expression, and returns where it is in the table. */
static __always_inline u32 take_expression(struct machine *m)
{
	u32 offset = (u32)(m->cur.pos - m->cfi->table.bytes);

	cursor_skip(&m->cur, cursor_uleb(&m->cur));
	return offset;
}

/* The instructions whose first operand is the register that they describe. */
static __always_inline void run_register_op(struct machine *m, u8 op)
{
	struct ehprof_cursor *cur = &m->cur;
	u8 column = take_column(m);

	switch (op) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		set_offset(m, column, EHPROF_AT_OFFSET,
			   cursor_leb(cur, op == CFA_OFFSET_EXTENDED_SF));
		break;
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		set_offset(m, column, EHPROF_AT_OFFSET, -cursor_uleb(cur));
		break;
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		set_offset(m, column, EHPROF_IS_OFFSET,
			   cursor_leb(cur, op == CFA_VAL_OFFSET_SF));
		break;
	case CFA_RESTORE_EXTENDED:
		restore(m, column);
		break;
	case CFA_UNDEFINED:
		set_rule(m, column, EHPROF_UNDEFINED, 0);
		break;
	case CFA_SAME_VALUE:
		set_rule(m, column, EHPROF_SAME, 0);
		break;
	case CFA_REGISTER:
		set_rule(m, column, EHPROF_IN_REGISTER, take_column(m));
		break;
	case CFA_EXPRESSION:
		set_rule(m, column, EHPROF_AT_EXPRESSION, take_expression(m));
		break;
	case CFA_VAL_EXPRESSION:
		set_rule(m, column, EHPROF_IS_EXPRESSION, take_expression(m));
		break;
	default:
		cursor_fail(cur);
	}
}

static __always_inline void run_extended_op(struct machine *m, u8 op)
{
	struct ehprof_cursor *cur = &m->cur;
	struct ehprof_cfi *cfi = m->cfi;
	struct ehprof_row *row = &cfi->row;

	switch (op) {
	case CFA_NOP:
	/* A signature is stripped whether or not the address has one. */
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		break;
	case CFA_GNU_ARGS_SIZE:
		cursor_uleb(cur);
		break;
	case CFA_ADVANCE_LOC1 ... CFA_ADVANCE_LOC4:
		advance(m, cursor_unsigned(cur, 1U << (op - CFA_ADVANCE_LOC1)));
		break;
	case CFA_REMEMBER_STATE:
		if (m->depth < EHPROF_MAX_REMEMBERED)
			cfi->remembered[m->depth++] = *row;
		else
			cursor_fail(cur);
		break;
	case CFA_RESTORE_STATE:
		if (m->depth)
			*row = cfi->remembered[--m->depth];
		else
			cursor_fail(cur);
		break;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_REGISTER:
		/* After an expression the old offset returns, as in libgcc. */
		row->cfa_is_expression = false;
		row->cfa_reg = take_column(m);
		if (op == CFA_DEF_CFA)
			row->cfa_offset = narrow(m, cursor_uleb(cur));
		else if (op == CFA_DEF_CFA_SF)
			row->cfa_offset = narrow(
				m, cursor_sleb(cur) * cfi->cie.data_align);
		break;
	case CFA_DEF_CFA_OFFSET:
		row->cfa_offset = narrow(m, cursor_uleb(cur));
		break;
	case CFA_DEF_CFA_OFFSET_SF:
		row->cfa_offset =
			narrow(m, cursor_sleb(cur) * cfi->cie.data_align);
		break;
	case CFA_DEF_CFA_EXPRESSION:
		row->cfa_is_expression = true;
		row->cfa_expression = take_expression(m);
		break;
	default:
		run_register_op(m, op);
	}
}

static enum ehprof_stop_reason run(struct ehprof_cfi *cfi,
				   const struct ehprof_cursor *program,
				   unsigned int last_column, u32 distance,
				   s32 *budget)
{
	struct machine m = { .cur = *program,
			     .cfi = cfi,
			     .ahead = distance,
			     .last_column = last_column };
	s32 steps = *budget;

	while (cursor_left(&m.cur) && m.ahead >= 0 && steps > 0) {
		const u8 *start = m.cur.pos;
		u8 op = cursor_u8(&m.cur);

		if (op >= CFA_RESTORE) {
			restore(&m, op & 0x3f);
		} else if (op >= CFA_OFFSET) {
			set_offset(&m, op & 0x3f, EHPROF_AT_OFFSET,
				   cursor_uleb(&m.cur));
		} else if (op >= CFA_ADVANCE_LOC) {
			advance(&m, op & 0x3f);
		} else {
			steps -= op == CFA_DEF_CFA_OFFSET ? 0 : 2;
			run_extended_op(&m, op);
		}
		steps -= 2 + 3 * cursor_steps_since(&m.cur, start);
	}
	*budget = steps;
	if (cursor_left(&m.cur) && m.ahead >= 0)
		return EHPROF_STOP_BUDGET;
	return m.cur.failed ? EHPROF_STOP_BAD_INFO : EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_cfi_interpret(struct ehprof_cfi *cfi,
					     const struct ehprof_isa_info *isa,
					     u64 frame, s32 *budget)
{
	struct ehprof_row *row = &cfi->row;
	enum ehprof_stop_reason stop;
	u32 distance;

	stop = ehprof_fde_find(cfi, frame, &distance);
	if (stop)
		return stop;
	if (cfi->cie.ra_column > isa->pc)
		return EHPROF_STOP_BAD_INFO;

	__builtin_memset(row->how, EHPROF_SAME, sizeof(row->how));
	__builtin_memset(cfi->initial.how, EHPROF_SAME, sizeof(row->how));
	row->cfa_reg = EHPROF_NO_COLUMN;
	row->cfa_is_expression = false;
	row->cfa_offset = 0;
	row->touched = 0;
	stop = run(cfi, &cfi->cie.program, isa->pc, distance, budget);
	if (stop)
		return stop;
	cfi->initial = *row;
	stop = run(cfi, &cfi->program, isa->pc, distance, budget);

	/* On ARM an interrupted frame has both a pc and a link register. */
	cfi->ra_column = row->how[isa->pc] ? isa->pc : cfi->cie.ra_column;
	cfi->signal_frame = cfi->cie.signal_frame;
	cfi->call_sites_only = cfi->cie.call_sites_only;
	return stop;
}
