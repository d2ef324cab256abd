// SPDX-License-Identifier: GPL-2.0-or-later
/* Unwind rules for the functions of Go's runtime that change stacks. */
#include "cfi/providers/from_go.h"

#define X86_64_CALLEE_SAVED 0xf008 /* rbx, and r12 to r15 */
#define ARM64_CALLEE_SAVED 0x1ff80000 /* x19 to x28 */

/* Where @hex next occurs in the function, or else the function's size. */
static size_t search(const struct go_job *job, size_t from, const char *hex)
{
	size_t step = job->go->isa == EHPROF_ISA_ARM64 ? 4 : 1;

	while (from < job->code_size &&
	       !stub_matches(job->code + from, job->code_size - from, hex))
		from += step;
	return MIN(from, job->code_size);
}

static bool has(const struct go_job *job, const char *hex)
{
	return search(job, 0, hex) < job->code_size;
}

static void add_switch(struct go_job *job)
{
	uint64_t start = job->function.start, end = go_make_rows(job, true);
	struct row row = go_fp_row(job, start, 8);

	if (job->go->isa == EHPROF_ISA_ARM64) {
		/* Up to 1.20 the other stack's frame pointer is loaded too. */
		if (search(job, 0, "9d..40f9") > search(job, 0, ".0..3fd6") ||
		    !has(job, "9d..40f9"))
			go_add_rows(job, start, end, 0);
	} else if (job->frame_bytes) {
		go_add_rows(job, start, end, 0);
	} else {
		/* With no frame of its own, rbp leads past its direct caller. */
		rows_add(job->rows, &row, 1, end, ROWS_CALL_SITES_ONLY);
	}
}

/*
 * While C runs, the goroutine's stack may move. So the system stack holds the
 * goroutine and the depth in its stack, or else 0 and the old stack pointer.
 */
static void add_cgo_call(struct go_job *job, size_t start, size_t end,
			 uint8_t goroutine, uint8_t depth)
{
	const struct ehprof_isa_info *abi = job->go->abi;
	struct row row =
		go_frame_row(job, 0, job->frame_bytes, job->frame_bytes);
	uint8_t sp = EXPR_BREG0 + abi->sp;
	uint8_t ra = (uint8_t)rows_ra_column(job->go->isa);
	/* clang-format off */
	const uint8_t program[] = {
		CFA_DEF_CFA_EXPRESSION, 22,
			sp, depth, EXPR_DEREF, sp, goroutine, EXPR_DEREF,
			EXPR_DUP, EXPR_BRA, 4, 0,
			EXPR_DROP, EXPR_SKIP, 5, 0,
			EXPR_PLUS_UCONST, 8, EXPR_DEREF, EXPR_SWAP, EXPR_MINUS,
			EXPR_CONST1U, (uint8_t)row.cfa_offset, EXPR_PLUS,
		CFA_OFFSET_EXTENDED_SF, ra, row.offset[ra] & 0x7f,
		CFA_OFFSET_EXTENDED_SF, abi->fp, row.offset[abi->fp] & 0x7f,
	};
	/* clang-format on */

	if (start < end && end < job->code_size && job->frame_bytes <= 48 &&
	    (goroutine | depth) < 64)
		rows_add_program(job->rows, job->function.start + start,
				 job->function.start + end, program,
				 sizeof(program) - (job->frame_bytes ? 0 : 3),
				 0);
}

static void add_to_c_x86(struct go_job *job)
{
	/* mov N(%rsp),%rdi; mov 8(%rdi),%rsi */
	size_t reload = search(job, 0, "488b7c24..488b7708");
	size_t at = search(job, 0, "4883e4f0"); /* and $-16,%rsp */
	uint64_t start = job->function.start;

	if (reload == job->code_size)
		return;
	while (at < job->code_size) {
		size_t call =
			MIN(search(job, at, "ffd0"), search(job, at, "e8"));
		size_t back = search(job, call, "4889f4") + 3; /* to %rsp */
		uint8_t goroutine = job->code[reload + 4];
		uint64_t end = go_make_rows(job, false);

		add_cgo_call(job, call, back, goroutine, goroutine - 8);
		go_add_rows(job, start + back,
			    MIN(end, start + search(job, back, "c3") + 1), 0);
		at = search(job, back, "4883e4f0");
	}
	go_make_rows(job, true);
	if (job->frame_bytes)
		add_switch(job);
	else /* until the sub that precedes the first and, or a load of %rsp */
		go_add_rows(job, start, start + search(job, 0, "488b66"), 0);
}

static void add_to_c_arm64(struct go_job *job)
{
	uint64_t start = job->function.start, end = go_make_rows(job, false);

	for (size_t call = 0; (call = search(job, call, "20003fd6")) <
			      job->code_size; /* blr x1 */
	     call += 4) {
		size_t back = search(job, call, ".f000091") + 4; /* to sp */

		add_cgo_call(job, call, back, 0, 8);
	}
	go_add_rows(job, start,
		    MIN(end, start + search(job, 0, ".f000091") + 4), 0);
}

static void add_from_c(struct go_job *job)
{
	const struct ehprof_isa_info *abi = job->go->abi;
	uint64_t end = go_make_rows(job, false);
	/* stp x29, x30, [sp, #N] */
	size_t store =
		MIN(search(job, 0, "fd7b0.a9"), search(job, 0, "fdfb0.a9"));

	vec_for_each(row, &job->made) {
		row->lost = abi->link == EHPROF_NO_COLUMN ?
				    X86_64_CALLEE_SAVED :
				    ARM64_CALLEE_SAVED;
		if (abi->link == EHPROF_NO_COLUMN || !row->cfa_offset)
			continue;
		if (store == job->code_size)
			return;
		go_save(row, abi->fp,
			(int32_t)(load_u32(job->code + store) >> 15 & 63) * 8 -
				row->cfa_offset);
		go_save(row, abi->link, row->offset[abi->fp] + 8);
	}
	go_add_rows(job, job->function.start, end,
		    abi->link == EHPROF_NO_COLUMN ? 0 : ROWS_CALL_SITES_ONLY);
}

void go_add_switches(struct go_job *job, enum go_role role)
{
	bool is_x86 = job->go->isa == EHPROF_ISA_X86_64;
	uint64_t start = job->function.start;

	job->code_size =
		(size_t)MIN(job->function.end - start, MAX_SWITCH_BYTES);
	if (job->go->abi->word_size != 8 ||
	    !elf_file_read_address(job->go->obj, start, job->code,
				   job->code_size))
		return;
	if (role == ROLE_SWITCH)
		add_switch(job);
	else if (role == ROLE_TO_C && is_x86)
		add_to_c_x86(job);
	else if (role == ROLE_TO_C)
		add_to_c_arm64(job);
	else if (role == ROLE_FROM_C)
		add_from_c(job);
	else if (role == ROLE_CLONE &&
		 is_x86) /* until the child takes its stack */
		go_add_rows(job, start,
			    MIN(go_make_rows(job, false),
				start + search(job, 0, "4889f4")),
			    0);
}
