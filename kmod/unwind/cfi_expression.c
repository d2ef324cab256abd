// SPDX-License-Identifier: GPL-2.0-or-later
/* Evaluates the DWARF expressions that call frame information may hold. */
#include "unwind_internal.h"

/* An expression that runs longer is in a loop. */
#define MAX_OPERATIONS 512
#define OPERATION_STEPS 4
/* An unaligned load is three aligned ones. */
#define LOAD_STEPS 10

/* Running off either end of the operands fails the cursor. */
struct evaluator {
	struct ehprof_cursor cur;
	const u8 *first;
	struct ehprof_unwinder *unwinder;
	unsigned int depth;
};

static void push(struct evaluator *e, u64 value)
{
	struct ehprof_scratch *scratch = e->unwinder->scratch;

	if (e->depth < EHPROF_EXPRESSION_DEPTH)
		scratch->operands[e->depth++] = value & scratch->word_mask;
	else
		cursor_fail(&e->cur);
}

static u64 pop(struct evaluator *e)
{
	if (e->depth)
		return e->unwinder->scratch->operands[--e->depth];
	cursor_fail(&e->cur);
	return 0;
}

static s64 as_signed(const struct evaluator *e, u64 value)
{
	return e->unwinder->scratch->isa->word_size == 8 ? (s64)value :
							   (s32)value;
}

/* The eight DW_OP_constNu and DW_OP_constNs alternate, doubling in size. */
static u64 take_constant(struct evaluator *e, u8 op)
{
	unsigned int size = 1U << ((op - EXPR_CONST1U) >> 1);
	u64 value = cursor_unsigned(&e->cur, size);

	return op & 1 ? ehprof_extend_sign(value, 8 * size) : value;
}

static void run_binary_op(struct evaluator *e, u8 op)
{
	u64 b = pop(e), a = pop(e);

	if (op == EXPR_AND)
		push(e, a & b);
	else if (op == EXPR_MUL)
		push(e, a * b);
	else if (op == EXPR_SHL)
		push(e, b < 64 ? a << b : 0);
	else if (op == EXPR_GE)
		push(e, as_signed(e, a) >= as_signed(e, b));
	else
		push(e, op == EXPR_PLUS ? a + b : a - b);
}

static enum ehprof_stop_reason push_register(struct evaluator *e, u64 column,
					     bool has_offset)
{
	u64 value, offset = has_offset ? cursor_sleb(&e->cur) : 0;
	enum ehprof_stop_reason stop =
		ehprof_register(e->unwinder, column, &value);

	if (!stop)
		push(e, value + offset);
	return stop;
}

static enum ehprof_stop_reason push_memory(struct evaluator *e,
					   unsigned int size)
{
	u64 value, address = pop(e);
	enum ehprof_stop_reason stop;

	if (e->cur.failed)
		return EHPROF_STOP_BAD_INFO;
	e->unwinder->budget -= LOAD_STEPS;
	stop = ehprof_read(e->unwinder, address, size, &value);
	if (!stop)
		push(e, value);
	return stop;
}

/* The module has what toolchains write. For the rest, the reader goes on. */
#ifdef __KERNEL__
#define run_rare_op(e, op) EHPROF_STOP_BUDGET
#else
#include "ehprof/unwind/rare_operations.h"
#endif

static enum ehprof_stop_reason run_op(struct evaluator *e, u8 op)
{
	if (op >= EXPR_REG0 && op < EXPR_REGX)
		return push_register(e, (op - EXPR_REG0) & 31,
				     op >= EXPR_BREG0);
	if (op == EXPR_REGX || op == EXPR_BREGX)
		return push_register(e, cursor_uleb(&e->cur), op == EXPR_BREGX);
	if (op == EXPR_DEREF)
		return push_memory(e, e->unwinder->scratch->isa->word_size);

	if (op >= EXPR_LIT0 && op < EXPR_REG0)
		push(e, op - EXPR_LIT0);
	else if (op >= EXPR_CONST1U && op <= EXPR_CONST8S)
		push(e, take_constant(e, op));
	else if (op == EXPR_CONSTU || op == EXPR_CONSTS)
		push(e, cursor_leb(&e->cur, op == EXPR_CONSTS));
	else if (op == EXPR_PLUS_UCONST)
		push(e, pop(e) + cursor_uleb(&e->cur));
	else if (op == EXPR_DROP)
		pop(e);
	else if (op == EXPR_AND || op == EXPR_MUL || op == EXPR_SHL ||
		 op == EXPR_GE || op == EXPR_PLUS || op == EXPR_MINUS)
		run_binary_op(e, op);
	else
		return run_rare_op(e, op);
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_evaluate(struct ehprof_unwinder *unwinder,
					u32 offset, const u64 *cfa, u64 *value)
{
	const struct ehprof_table *table = &unwinder->scratch->cfi.table;
	struct evaluator e = { .unwinder = unwinder };
	unsigned int done;

	cursor_init_table(&e.cur, table);
	cursor_skip(&e.cur, offset);
	if (!cursor_split(&e.cur, cursor_uleb(&e.cur), &e.cur))
		return EHPROF_STOP_BAD_INFO;
	e.first = e.cur.pos;
	if (cfa)
		push(&e, *cfa);

	for (done = 0; cursor_left(&e.cur); done++) {
		const u8 *start = e.cur.pos;
		enum ehprof_stop_reason stop;

		if (done == MAX_OPERATIONS)
			return EHPROF_STOP_BAD_INFO;
		if (unwinder->budget <= 0)
			return EHPROF_STOP_BUDGET;
		unwinder->budget -= OPERATION_STEPS;
		stop = run_op(&e, cursor_u8(&e.cur));
		unwinder->budget -= 2 * cursor_steps_since(&e.cur, start);
		if (stop)
			return stop;
	}
	*value = pop(&e);
	return e.cur.failed ? EHPROF_STOP_BAD_INFO : EHPROF_STOP_NONE;
}
