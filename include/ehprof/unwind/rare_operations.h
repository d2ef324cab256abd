/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The reader's part of cfi_expression.c, which alone includes it: the operations that
 * no toolchain is known to write. The module meets them with a stack copy.
 */
#ifndef EHPROF_UNWIND_RARE_OPERATIONS_H
#define EHPROF_UNWIND_RARE_OPERATIONS_H

/* A 32-bit CPU divides 64 bits in software. */
#define DIVISION_STEPS (sizeof(long) == 8 ? 1 : 24)

static u64 pick(struct evaluator *e, unsigned int from_top)
{
	if (from_top < e->depth)
		return e->unwinder->scratch->operands[e->depth - 1 - from_top];
	cursor_fail(&e->cur);
	return 0;
}

static void jump(struct evaluator *e, bool taken)
{
	u64 delta = cursor_signed(&e->cur, 2);
	u64 target = (u64)(e->cur.pos - e->first) + delta;

	if (taken && !e->cur.failed) {
		e->cur.pos = e->first;
		cursor_skip(&e->cur, target);
	}
}

static u64 magnitude(s64 value)
{
	return value < 0 ? -(u64)value : (u64)value;
}

static u64 divide(struct evaluator *e, u64 number, u64 divisor)
{
	e->unwinder->budget -= DIVISION_STEPS;
	if (divisor)
		return ehprof_divide(number, divisor);
	cursor_fail(&e->cur);
	return 0;
}

static u64 combine(struct evaluator *e, u8 op, u64 a, u64 b)
{
	s64 left = as_signed(e, a), right = as_signed(e, b);

	switch (op) {
	case EXPR_OR:
		return a | b;
	case EXPR_XOR:
		return a ^ b;
	case EXPR_DIV:
		a = divide(e, magnitude(left), magnitude(right));
		return (left < 0) != (right < 0) ? -a : a;
	case EXPR_MOD:
		return a - divide(e, a, b) * b;
	case EXPR_SHR:
		return b < 64 ? a >> b : 0;
	case EXPR_SHRA:
		return (u64)(left >> (b < 64 ? b : 63));
	case EXPR_EQ:
		return a == b;
	case EXPR_NE:
		return a != b;
	case EXPR_GT:
		return left > right;
	case EXPR_LE:
		return left <= right;
	case EXPR_LT:
		return left < right;
	default:
		/* DW_OP_addr too, whose relocation only the process has. */
		cursor_fail(&e->cur);
		return 0;
	}
}

static enum ehprof_stop_reason run_rare_op(struct evaluator *e, u8 op)
{
	u64 top, second, third;

	switch (op) {
	case EXPR_NOP:
		break;
	case EXPR_DEREF_SIZE:
		top = cursor_u8(&e->cur);
		if (!top || top > e->unwinder->scratch->isa->word_size)
			return EHPROF_STOP_BAD_INFO;
		return push_memory(e, (unsigned int)top);
	case EXPR_SKIP:
	case EXPR_BRA:
		jump(e, op == EXPR_SKIP || pop(e));
		break;
	case EXPR_DUP:
	case EXPR_OVER:
		push(e, pick(e, op == EXPR_OVER));
		break;
	case EXPR_PICK:
		push(e, pick(e, cursor_u8(&e->cur)));
		break;
	case EXPR_SWAP:
		top = pop(e);
		second = pop(e);
		push(e, top);
		push(e, second);
		break;
	case EXPR_ROT:
		top = pop(e);
		second = pop(e);
		third = pop(e);
		push(e, top);
		push(e, third);
		push(e, second);
		break;
	case EXPR_ABS:
		push(e, magnitude(as_signed(e, pop(e))));
		break;
	case EXPR_NEG:
		push(e, -pop(e));
		break;
	case EXPR_NOT:
		push(e, ~pop(e));
		break;
	default:
		top = pop(e);
		push(e, combine(e, op, pop(e), top));
	}
	return EHPROF_STOP_NONE;
}

#endif
