// SPDX-License-Identifier: GPL-2.0-or-later
/* The unwinder in JIT code, which has frame pointers and no rules. */
#include "support/made_up_task.h"

/* JIT code at 0 calls one at 64: push; mov; nop; pop; ret. */
static void start_in_jit(uint64_t pc, uint64_t sp, uint64_t fp)
{
	start(EHPROF_ISA_X86_64, JIT(pc));
	model_write(model, AT(0, 8), BYTES(0xff, 0xd0));
	model_write(model, JIT(10), BYTES(0xe8, 49, 0, 0, 0));
	model_write(model, JIT(64),
		    BYTES(0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xc3));
	stack(WORDS(7, STACK(32), JIT(15), 7, 0, AT(0, 10)));
	model->unwinder.regs.reg[RSP] = STACK(sp);
	model->unwinder.regs.reg[RBP] = STACK(fp);
}

static void test_jit_leaf_is_true_at_every_instruction(void **state)
{
	const uint64_t steps[][3] = {
		{ 64, 16, 32 }, { 65, 8, 32 },	{ 68, 8, 8 },
		{ 68, 0, 8 },	{ 70, 16, 32 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		start_in_jit(steps[i][0], steps[i][1], steps[i][2]);
		expect(EHPROF_STOP_OUTERMOST,
		       WORDS(JIT(steps[i][0]), JIT(14), FRAME(0, 9)));
	}
	/* A stub with no frame. */
	start_in_jit(66, 16, 32);
	model_write(model, JIT(64), BYTES(0x90, 0x90, 0x90, 0x90));
	expect(EHPROF_STOP_OUTERMOST, WORDS(JIT(66), JIT(14), FRAME(0, 9)));
}

static void test_jit_code_is_never_guessed_at(void **state)
{
	start_in_jit(64, 16, 32);
	model->hides_code = true;
	expect(EHPROF_STOP_NO_FRAME_POINTER, WORDS(JIT(64)));
	start_in_jit(68, 0, 3);
	expect(EHPROF_STOP_NO_FRAME_POINTER, WORDS(JIT(68)));

	/* The record belongs to compiled code, which was called directly. */
	start_in_jit(20, 24, 32);
	model_write(model, AT(0, 5), BYTES(0xe8, 54, 0, 0, 0));
	model_write(model, AT(1, 0), BYTES(0x55, 0x48, 0x89, 0xe5));
	expect(EHPROF_STOP_NO_FRAME_POINTER, WORDS(JIT(20)));
}

/* The leaf has no frame, and @word lies between it and the record. */
static void start_below_record(uint64_t word)
{
	start_in_jit(66, 8, 32);
	stack(WORDS(7, 7, word));
}

static void test_return_address_below_the_record_flags_a_gap(void **state)
{
	start_below_record(JIT(15));
	expect(EHPROF_STOP_OUTERMOST,
	       WORDS(JIT(66) | EHPROF_FRAME_MAY_SKIP, FRAME(0, 9)));
	start_below_record(JIT(40)); /* which follows no call */
	expect(EHPROF_STOP_OUTERMOST, WORDS(JIT(66), FRAME(0, 9)));
}

static void test_trampoline_needs_no_frame_pointer(void **state)
{
	start(EHPROF_ISA_X86_64, AT(1, 0));
	function(1, 0, BYTES(X86_FRAME(8)));
	model_write(model, AT(0, 8), BYTES(0xff, 0xd0));
	model_write(model, JIT(0),
		    BYTES(0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8,
			  0xc3));
	stack(WORDS(JIT(6), 7, AT(0, 10)));
	expect(EHPROF_STOP_OUTERMOST, WORDS(FRAME(1, 0), JIT(5), FRAME(0, 9)));
}

static void test_arm64_finds_its_stack_again_after_jit_code(void **state)
{
	start(EHPROF_ISA_ARM64, JIT(8));
	model_write(model, AT(1, 4), BYTES(0, 0, 0x3f, 0xd6));
	function(1, 0,
		 BYTES(CFA_DEF_CFA, 31, 32, SAVED(29, -32), SAVED(30, -24)));
	stack(WORDS(STACK(32), AT(1, 8), 0, 0, 0, AT(0, 8)));
	model->unwinder.regs.reg[29] = STACK(0);
	model->unwinder.regs.reg[30] = AT(1, 8);
	expect(EHPROF_STOP_OUTERMOST, WORDS(JIT(8), FRAME(1, 7), FRAME(0, 7)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_jit_leaf_is_true_at_every_instruction),
		TEST(test_jit_code_is_never_guessed_at),
		TEST(test_return_address_below_the_record_flags_a_gap),
		TEST(test_trampoline_needs_no_frame_pointer),
		TEST(test_arm64_finds_its_stack_again_after_jit_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
