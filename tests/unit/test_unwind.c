// SPDX-License-Identifier: GPL-2.0-or-later
/* The unwinder on made-up tasks, whose rules go through the reader's writer. */
#include "support/made_up_task.h"

static void test_row_changes_at_its_address(void **state)
{
	const uint64_t returns_to[] = { 9, 9, 19, 19, 9, 19 };

	for (size_t pc = 0; pc < ARRAY_SIZE(returns_to); pc++) {
		start(EHPROF_ISA_X86_64, AT(1, pc));
		function(1, 0,
			 BYTES(X86_FRAME(8), CFA_ADVANCE_LOC1, 2,
			       CFA_DEF_CFA_OFFSET, 16, CFA_ADVANCE_LOC2, 2, 0,
			       CFA_REMEMBER_STATE, CFA_DEF_CFA_OFFSET_SF, 8,
			       CFA_ADVANCE_LOC4, 1, 0, 0, 0,
			       CFA_RESTORE_STATE));
		stack(WORDS(AT(0, 10), AT(0, 20)));
		expect(EHPROF_STOP_OUTERMOST,
		       WORDS(FRAME(1, pc), FRAME(0, returns_to[pc])));
	}
}

static void test_tail_of_a_function_keeps_its_rows(void **state)
{
	start(EHPROF_ISA_X86_64, AT(1, 30));
	cfi_writer_add_program(&rows, 64, 84, BYTES(X86_FRAME(8)), 0);
	function(1, 0,
		 BYTES(X86_FRAME(8), CFA_ADVANCE_LOC | 25, CFA_DEF_CFA_OFFSET,
		       16, CFA_ADVANCE_LOC | 10, CFA_DEF_CFA_OFFSET, 24));
	stack(WORDS(AT(0, 10), AT(0, 20), AT(0, 30)));
	expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 30), FRAME(0, 19)));
}

/* The leaf saves and reuses the register that its caller's caller needs. */
static void start_with_cfa_in(uint8_t column)
{
	start(EHPROF_ISA_X86_64, AT(1, 0));
	function(1, 0, BYTES(X86_FRAME(16), SAVED(column, -16)));
	function(2, 0, BYTES(X86_FRAME(8)));
	function(3, 0, BYTES(CFA_DEF_CFA, column, 16, SAVED(RIP, -8)));
	stack(WORDS(STACK(32), AT(2, 5), AT(3, 5), AT(0, 1), 0, AT(0, 5)));
}

static void test_cfa_can_be_in_any_saved_register(void **state)
{
	for (unsigned int column = 0; column < RIP; column++) {
		if (column == RSP)
			continue;
		start_with_cfa_in(column);
		expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 0), FRAME(2, 4),
						    FRAME(3, 4), FRAME(0, 4)));
	}
}

static void test_stack_copy_has_every_register_wherever_it_happens(void **state)
{
	for (int stack_copy = 1; stack_copy < 600; stack_copy++) {
		enum ehprof_stop_reason end;

		start_with_cfa_in(RBX);
		model->mapping_bytes = 64;
		model->failure = EHPROF_STOP_LOCK_BUSY;
		if (stack_copy < 16)
			model->failing_call = (unsigned int)stack_copy;
		else
			model->unwinder.budget = stack_copy - 16;
		end = unwinder();
		model->failing_call = 0;
		model->unwinder.budget = 1000;
		if (end == EHPROF_STOP_OUTERMOST)
			continue;
		assert_in_range(end, EHPROF_STOP_LOCK_BUSY, EHPROF_STOP_BUDGET);
		expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 0), FRAME(2, 4),
						    FRAME(3, 4), FRAME(0, 4)));
	}
}

/* Only the innermost of many plain frames saves the register that the last needs. */
static void test_run_of_plain_frames_keeps_every_register(void **state)
{
	start_with_cfa_in(RBX);
	function(4, 0, BYTES(X86_FRAME(16), SAVED(RBX, -16)));
	stack(WORDS(7, AT(4, 5), STACK(400), AT(2, 5)));
	for (u64 at = 32; at < 400; at += 8)
		model_write(model, STACK(at), &(u64){ AT(2, 5) }, 8);
	model_write(model, STACK(392), (u64[]){ AT(3, 5), 0, AT(0, 5) }, 24);
	/* That is too few steps for the slow path to take all 50 frames. */
	model->unwinder.budget = 990;
	assert_int_equal(unwinder(), EHPROF_STOP_OUTERMOST);
	assert_int_equal(model->unwinder.nr_frames, 50);
}

static void test_warm_unwind_asks_the_host_twice(void **state)
{
	start_with_cfa_in(RBP);
	expect(EHPROF_STOP_OUTERMOST,
	       WORDS(FRAME(1, 0), FRAME(2, 4), FRAME(3, 4), FRAME(0, 4)));
	model->calls = model->unwinder.nr_frames = 0;
	unwinder();
	assert_int_equal(model->calls, 2);
}

static void expect_leaf_to_end(enum ehprof_stop_reason end,
			       const uint8_t *program, size_t size)
{
	start(EHPROF_ISA_X86_64, AT(1, 0));
	model->unwinder.regs.valid = 1u << RSP;
	function(1, 0, program, size);
	stack(WORDS(AT(0, 5), 1234, 0));
	expect(end, WORDS(FRAME(1, 0)));
}

static void test_cut_stack_says_why(void **state)
{
	expect_leaf_to_end(EHPROF_STOP_NO_MAPPING, BYTES(X86_FRAME(16)));
	expect_leaf_to_end(EHPROF_STOP_NO_MAPPING, BYTES(X86_FRAME(24)));
	expect_leaf_to_end(EHPROF_STOP_UNREADABLE, BYTES(X86_FRAME(0)));
	expect_leaf_to_end(EHPROF_STOP_NO_REGISTER,
			   BYTES(X86_FRAME(8), CFA_DEF_CFA_REGISTER, RBP));
	expect_leaf_to_end(EHPROF_STOP_NO_PROGRESS,
			   BYTES(CFA_DEF_CFA_SF, RSP, LEB(-8), SAVED(RIP, 8)));
	expect_leaf_to_end(EHPROF_STOP_BAD_INFO, BYTES(SAVED(RIP, -8)));
	expect_leaf_to_end(EHPROF_STOP_BAD_INFO, BYTES(CFA_DEF_CFA, RSP, 8));
	expect_leaf_to_end(EHPROF_STOP_BAD_INFO, BYTES(X86_FRAME(8), 0x3f, 0));
	expect_leaf_to_end(EHPROF_STOP_BAD_INFO,
			   BYTES(X86_FRAME(8), CFA_OFFSET));
	expect_leaf_to_end(EHPROF_STOP_BAD_INFO,
			   BYTES(X86_FRAME(8), CFA_RESTORE_STATE));

	start(EHPROF_ISA_X86_64, AT(5, 0));
	expect(EHPROF_STOP_NO_INFO, WORDS(FRAME(5, 0)));
	start(EHPROF_ISA_X86_64, 77);
	expect(EHPROF_STOP_NO_MAPPING, WORDS(77));
	start_with_cfa_in(RBP);
	model->unwinder.max_frames = 3;
	expect(EHPROF_STOP_TOO_DEEP,
	       WORDS(FRAME(1, 0), FRAME(2, 4), FRAME(3, 4)));
}

static void start_at_zero(enum ehprof_isa isa, uint64_t sp)
{
	const struct ehprof_isa_info *isa_info = ehprof_isa_info(isa);

	start(isa, AT(1, 0));
	model->unwinder.regs.reg[isa_info->sp] = STACK(sp);
	function(1, 0,
		 BYTES(CFA_DEF_CFA, isa_info->sp, 16,
		       SAVED(cfi_ra_column(isa), -isa_info->word_size)));
}

static void test_return_address_of_zero_needs_proof_of_a_root(void **state)
{
	unsigned int calls;

	for (enum ehprof_isa isa = 1; isa < EHPROF_NR_ISAS; isa++) {
		start_at_zero(isa, 0);
		expect(EHPROF_STOP_NO_MAPPING, WORDS(FRAME(1, 0)));
		start_at_zero(isa, MODEL_REGION_BYTES - 32);
		expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 0)));
	}
	/* The last thing that the unwind asks is whether the stack goes on. */
	start_at_zero(EHPROF_ISA_X86_64, MODEL_REGION_BYTES - 32);
	unwinder();
	calls = model->calls;
	start_at_zero(EHPROF_ISA_X86_64, MODEL_REGION_BYTES - 32);
	model->failing_call = calls;
	model->failure = EHPROF_STOP_COPY_SHORT;
	assert_int_equal(unwinder(), EHPROF_STOP_COPY_SHORT);

	/* Above it lie argc and argv. */
	start_at_zero(EHPROF_ISA_ARM64, 0);
	stack(WORDS(0, 0, 1, STACK(1000), 0));
	expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 0)));

	start(EHPROF_ISA_ARM64, AT(1, 0));
	function(1, 0, BYTES(CFA_DEF_CFA, 31, 0));
	expect(EHPROF_STOP_NO_MAPPING, WORDS(FRAME(1, 0)));
	start(EHPROF_ISA_X86_64, AT(1, 0));
	function(1, 0,
		 BYTES(CFA_DEF_CFA, RSP, 8, CFA_VAL_EXPRESSION, RIP, 1,
		       EXPR_LIT0));
	expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 0)));
}

/* Gives the expression's value for rbx, or 1 if it has none. */
static uint64_t evaluate(enum ehprof_isa isa, const uint8_t *ops, size_t size)
{
	const struct ehprof_isa_info *isa_info = ehprof_isa_info(isa);
	uint8_t program[64] = {
		CFA_DEF_CFA,	     isa_info->sp,
		isa_info->word_size, SAVED(isa_info->pc, -isa_info->word_size),
		CFA_VAL_EXPRESSION,  RBX,
		(uint8_t)size
	};

	start(isa, AT(1, 3));
	memcpy(program + 9, ops, size);
	function(1, 0, program, 9 + size);
	stack(WORDS(AT(0, 5), 0x8877665544332211, 0xccbbaa99));
	model->unwinder.regs.reg[RAX] = 100;
	model->unwinder.max_frames = 1;
	assert_int_equal(unwinder(), EHPROF_STOP_TOO_DEEP);
	return model->unwinder.regs.valid >> RBX & 1 ?
		       model->unwinder.regs.reg[RBX] :
		       1;
}

#define GIVES(value, ...) \
	assert_int_equal(evaluate(EHPROF_ISA_X86_64, BYTES(__VA_ARGS__)), value)
#define LIT(n) (EXPR_LIT0 + (n))
#define MINUS_7 EXPR_CONSTS, LEB(-7)

static void test_expressions_follow_the_standard(void **state)
{
	GIVES(STACK(8), EXPR_NOP);
	GIVES(98, EXPR_BREG0, LEB(-2));
	GIVES(AT(1, 4), EXPR_BREGX, RIP, 1);
	GIVES(0x8877665544332211, EXPR_DEREF);
	GIVES(0x998877, EXPR_PLUS_UCONST, 6, EXPR_DEREF_SIZE, 3);
	GIVES(255, EXPR_CONST1U, 255);
	GIVES(-2, EXPR_CONST1S + 2, 0xfe, 0xff);
	GIVES(300, EXPR_CONSTU, 0xac, 2);
	GIVES(-3, MINUS_7, LIT(2), EXPR_DIV);
	GIVES(2, LIT(17), LIT(5), EXPR_MOD);
	GIVES(-21, MINUS_7, LIT(3), EXPR_MUL);
	GIVES(-4, MINUS_7, LIT(1), EXPR_SHRA);
	GIVES(7, MINUS_7, EXPR_CONST1U, 61, EXPR_SHR);
	GIVES(0, LIT(1), EXPR_CONST1U, 64, EXPR_SHL);
	GIVES(7, MINUS_7, EXPR_ABS);
	GIVES(-8, MINUS_7, EXPR_NEG, EXPR_NOT);
	GIVES(0x1a, LIT(12), LIT(10), EXPR_AND, LIT(17), EXPR_OR, LIT(3),
	      EXPR_XOR);
	GIVES(2, MINUS_7, LIT(0), EXPR_LT, EXPR_DUP, EXPR_PLUS);
	GIVES(0, MINUS_7, LIT(0), EXPR_GE);
	GIVES(2, LIT(3), LIT(5), EXPR_SWAP, EXPR_MINUS);
	GIVES(9, LIT(3), LIT(5), LIT(9), EXPR_ROT, EXPR_PICK, 2);
	GIVES(3, LIT(3), LIT(5), LIT(9), EXPR_ROT, EXPR_DROP);
	GIVES(3, LIT(3), LIT(5), EXPR_OVER);
	GIVES(4, LIT(4), LIT(1), EXPR_BRA, 1, 0, LIT(6));
	GIVES(6, LIT(4), LIT(0), EXPR_BRA, 1, 0, LIT(6));
	assert_int_equal(evaluate(EHPROF_ISA_X86_32,
				  BYTES(MINUS_7, LIT(1), EXPR_SHRA)),
			 0xfffffffc);
}

static void test_bad_expression_gives_no_value(void **state)
{
	GIVES(1, LIT(0), EXPR_DIV);
	GIVES(1, EXPR_DROP);
	GIVES(1, EXPR_SKIP, 0xfd, 0xff);
	GIVES(1, EXPR_DUP, EXPR_SKIP, 0xfc, 0xff);
	GIVES(1, EXPR_SKIP, 0xf0, 0xff);
	GIVES(1, EXPR_SKIP, 9, 0);
	GIVES(1, LIT(0), EXPR_DEREF);
	GIVES(1, EXPR_DEREF_SIZE, 9);
	GIVES(1, EXPR_REG0 + 20);
}

static void test_signal_frame_restores_an_exact_pc_and_link(void **state)
{
	start(EHPROF_ISA_ARM64, AT(1, 0));
	model->unwinder.regs.reg[31] = STACK(16);
	model->unwinder.regs.reg[30] = AT(2, 4) | 0x55ull << 48;
	model->unwinder.regs.pointer_mask = 0x7full << 48;
	function(1, 0, BYTES(CFA_DEF_CFA, 31, 0));
	function(2, ROWS_SIGNAL_FRAME,
		 BYTES(CFA_DEF_CFA, 31, 0, SAVED(30, 0), SAVED(31, 8),
		       SAVED(32, 16)));
	stack(WORDS(0, 0, AT(0, 8), STACK(0), AT(1, 0)));
	expect(EHPROF_STOP_OUTERMOST,
	       WORDS(FRAME(1, 0), FRAME(2, 4), FRAME(1, 0), FRAME(0, 7)));
}

static void test_link_register_serves_one_frame_only(void **state)
{
	start(EHPROF_ISA_ARM, AT(1, 0));
	model->unwinder.regs.reg[14] = AT(1, 9);
	function(1, 0, BYTES(CFA_DEF_CFA, 13, 0));
	expect(EHPROF_STOP_NO_REGISTER, WORDS(FRAME(1, 0), FRAME(1, 7)));
}

static void test_lost_register_stops_only_a_caller_that_needs_it(void **state)
{
	for (uint8_t column = 4; column < 14; column++) {
		start(EHPROF_ISA_ARM, AT(1, 0));
		model->unwinder.regs.reg[column] = STACK(column == 13 ? 0 : 4);
		function(1, 0,
			 BYTES(CFA_DEF_CFA, 13, 4, SAVED(14, -4), CFA_UNDEFINED,
			       column == 13 ? 4 : column));
		function(2, 0, BYTES(CFA_DEF_CFA, column, 4, SAVED(14, -4)));
		stack(WORDS(AT(2, 4), AT(0, 4)));
		if (column == 13)
			expect(EHPROF_STOP_OUTERMOST,
			       WORDS(FRAME(1, 0), FRAME(2, 3), FRAME(0, 3)));
		else
			expect(EHPROF_STOP_NO_REGISTER,
			       WORDS(FRAME(1, 0), FRAME(2, 3)));
	}
}

static void test_call_site_rule_is_not_used_for_a_leaf(void **state)
{
	start(EHPROF_ISA_ARM, AT(1, 4));
	function(1, ROWS_CALL_SITES_ONLY,
		 BYTES(CFA_DEF_CFA, 13, 4, SAVED(14, -4)));
	stack(WORDS(AT(0, 5)));
	expect(EHPROF_STOP_NO_INFO, WORDS(FRAME(1, 4)));
	model->unwinder.nr_frames = 0;
	model->unwinder.regs.flags = EHPROF_REGS_CALLER;
	expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 3), FRAME(0, 3)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_row_changes_at_its_address),
		TEST(test_tail_of_a_function_keeps_its_rows),
		TEST(test_cfa_can_be_in_any_saved_register),
		TEST(test_stack_copy_has_every_register_wherever_it_happens),
		TEST(test_run_of_plain_frames_keeps_every_register),
		TEST(test_warm_unwind_asks_the_host_twice),
		TEST(test_cut_stack_says_why),
		TEST(test_return_address_of_zero_needs_proof_of_a_root),
		TEST(test_expressions_follow_the_standard),
		TEST(test_bad_expression_gives_no_value),
		TEST(test_signal_frame_restores_an_exact_pc_and_link),
		TEST(test_link_register_serves_one_frame_only),
		TEST(test_lost_register_stops_only_a_caller_that_needs_it),
		TEST(test_call_site_rule_is_not_used_for_a_leaf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
