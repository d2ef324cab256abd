// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwind rules for Go code. Its table gives each frame's size at each pc. That
 * is not enough for the few functions of the runtime that change stacks, so they
 * are told by name and their instructions are searched.
 */
#include "arch/x86_registers.h"
#include "cfi/providers/go_rows.h"
#include "util/text.h"

#define ARM64_CALLEE_SAVED 0x1ff80000 /* x19 to x28 */
#define LAST_MARK_BYTES 32

/* Go 1.16 flags none of these, so they go by name. */
static const struct {
	const char *name;
	enum go_role role;
	enum ehprof_isa only_isa;
} roles[] = {
	{ "runtime.goexit", ROLE_ROOT },
	{ "runtime.mstart", ROLE_ROOT },
	{ "runtime.rt0_go", ROLE_ROOT },
	/* These two leave their goroutine, which may then run elsewhere. */
	{ "runtime.mcall", ROLE_ROOT },
	{ "runtime.morestack", ROLE_ROOT },
	{ "runtime.systemstack", ROLE_SWITCH },
	{ "runtime.cgocallback", ROLE_SWITCH },
	{ "runtime.nanotime1", ROLE_SWITCH },
	{ "runtime.walltime", ROLE_SWITCH },
	{ "runtime.walltime1", ROLE_SWITCH },
	{ "runtime.vgetrandom1", ROLE_SWITCH },
	{ "runtime.sigfwd", ROLE_SWITCH },
	{ "runtime.callCgoMmap", ROLE_SWITCH },
	{ "runtime.callCgoMunmap", ROLE_SWITCH },
	{ "runtime.callCgoSigaction", ROLE_SWITCH },
	{ "runtime.asmcgocall_no_g", ROLE_SWITCH },
	{ "time.now", ROLE_SWITCH },
	{ "racecall", ROLE_SWITCH },
	{ "runtime.asmcgocall", ROLE_TO_C },
	{ "crosscall2", ROLE_FROM_C },
	{ "runtime.asyncPreempt", ROLE_INJECTED },
	{ "runtime.sigpanic", ROLE_INJECTED },
	{ "runtime.clone", ROLE_CLONE },
	{ "runtime.gogo", ROLE_LOST },
	{ "gogo", ROLE_LOST },
	{ "runtime.jmpdefer", ROLE_LOST },
	/* Some releases call these through t0, and others through ra. */
	{ "runtime.duffzero", ROLE_LOST, EHPROF_ISA_RISCV64 },
	{ "runtime.duffcopy", ROLE_LOST, EHPROF_ISA_RISCV64 },
	{ "runtime.morestack_noctxt", ROLE_LOST, EHPROF_ISA_RISCV64 },
};

static enum go_role find_role(const struct go_job *job)
{
	AUTO_BUF struct buf name = { 0 };

	go_pclntab_name(job->go->table, job->function.name, &name);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!strcmp(buf_text(&name), roles[i].name) &&
		    (!roles[i].only_isa || roles[i].only_isa == job->out->isa))
			return roles[i].role;
	return job->function.flags & GO_FLAG_WRITES_SP ? ROLE_LOST : ROLE_PLAIN;
}

/* Where @hex next occurs in the function, or else the function's size. */
static size_t search(const struct go_job *job, size_t from, const char *hex)
{
	while (from < job->code_size &&
	       !pattern_matches(job->code + from, job->code_size - from, hex))
		from += job->go->arch->code_align;
	return MIN(from, job->code_size);
}

static void add_switch_x86(struct go_job *job)
{
	uint64_t start = job->function.start, end = go_rows_make(job, true);
	struct row row = go_rows_frame_by_fp(job, start, 8);

	if (job->frame_bytes)
		go_rows_add(job, start, end, 0);
	else /* With no frame of its own, rbp leads past its direct caller. */
		cfi_writer_add(job->out, &row, 1, end, ROWS_CALL_SITES_ONLY);
}

static void add_switch_arm64(struct go_job *job)
{
	uint64_t end = go_rows_make(job, true);
	size_t load = search(job, 0, "9d..40f9"); /* ldr x29, [x28, #N] */

	/* Up to 1.20 the other stack's frame pointer is loaded before the blr. */
	if (load == job->code_size || load > search(job, 0, ".0..3fd6"))
		go_rows_add(job, job->function.start, end, 0);
}

/*
 * While C runs, the goroutine's stack may move. So the system stack holds the
 * goroutine and the depth in its stack, or else 0 and the old stack pointer.
 */
static void add_cgo_call(struct go_job *job, size_t start, size_t end,
			 uint8_t goroutine, uint8_t depth)
{
	const struct ehprof_isa_info *isa = job->go->isa;
	struct row row =
		go_rows_frame(job, 0, job->frame_bytes, job->frame_bytes);
	uint8_t sp = EXPR_BREG0 + isa->sp;
	uint8_t ra = (uint8_t)cfi_ra_column(job->out->isa);
	/* clang-format off */
	const uint8_t program[] = {
		CFA_DEF_CFA_EXPRESSION, 22,
			sp, depth, EXPR_DEREF, sp, goroutine, EXPR_DEREF,
			EXPR_DUP, EXPR_BRA, 4, 0,
			EXPR_DROP, EXPR_SKIP, 5, 0,
			EXPR_PLUS_UCONST, 8, EXPR_DEREF, EXPR_SWAP, EXPR_MINUS,
			EXPR_CONST1U, (uint8_t)row.cfa_offset, EXPR_PLUS,
		CFA_OFFSET_EXTENDED_SF, ra, row.offset[ra] & 0x7f,
		CFA_OFFSET_EXTENDED_SF, isa->fp, row.offset[isa->fp] & 0x7f,
	};
	/* clang-format on */

	if (start < end && end < job->code_size && job->frame_bytes <= 48 &&
	    (goroutine | depth) < 64)
		cfi_writer_add_program(
			job->out, job->function.start + start,
			job->function.start + end, program,
			sizeof(program) - (job->frame_bytes ? 0 : 3), 0);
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
		uint64_t end = go_rows_make(job, false);

		add_cgo_call(job, call, back, goroutine, goroutine - 8);
		go_rows_add(job, start + back,
			    MIN(end, start + search(job, back, "c3") + 1), 0);
		at = search(job, back, "4883e4f0");
	}
	go_rows_make(job, true);
	if (job->frame_bytes)
		add_switch_x86(job);
	else /* until the sub that precedes the first and, or a load of %rsp */
		go_rows_add(job, start, start + search(job, 0, "488b66"), 0);
}

static void add_to_c_arm64(struct go_job *job)
{
	uint64_t start = job->function.start, end = go_rows_make(job, false);

	for (size_t call = 0; (call = search(job, call, "20003fd6")) <
			      job->code_size; /* blr x1 */
	     call += 4) {
		size_t back = search(job, call, ".f000091") + 4; /* to sp */

		add_cgo_call(job, call, back, 0, 8);
	}
	go_rows_add(job, start,
		    MIN(end, start + search(job, 0, ".f000091") + 4), 0);
}

static void add_from_c_x86(struct go_job *job)
{
	uint64_t end = go_rows_make(job, false);

	vec_for_each(row, &job->made)
		row->lost = X86_64_CALLEE_SAVED;
	go_rows_add(job, job->function.start, end, 0);
}

static void add_from_c_arm64(struct go_job *job)
{
	const struct ehprof_isa_info *isa = job->go->isa;
	uint64_t end = go_rows_make(job, false);
	/* stp x29, x30, [sp, #N] */
	size_t store =
		MIN(search(job, 0, "fd7b0.a9"), search(job, 0, "fdfb0.a9"));

	vec_for_each(row, &job->made) {
		row->lost = ARM64_CALLEE_SAVED;
		if (!row->cfa_offset)
			continue;
		if (store == job->code_size)
			return;
		row_save(row, isa->fp,
			 (int32_t)(load_u32(job->code + store) >> 15 & 63) * 8 -
				 row->cfa_offset);
		row_save(row, isa->link, row->offset[isa->fp] + 8);
	}
	go_rows_add(job, job->function.start, end, ROWS_CALL_SITES_ONLY);
}

/* The rules hold until the child moves its own stack to %rsp. */
static void add_clone_x86(struct go_job *job)
{
	uint64_t start = job->function.start, end = go_rows_make(job, false);

	go_rows_add(job, start, MIN(end, start + search(job, 0, "4889f4")), 0);
}

static const struct go_arch go_architectures[EHPROF_NR_ISAS] = {
	[EHPROF_ISA_X86_64] = { .code_align = 1,
				.fp_slot = FP_BELOW_RETURN_ADDRESS,
				.add_switch = { [ROLE_SWITCH] = add_switch_x86,
						[ROLE_TO_C] = add_to_c_x86,
						[ROLE_FROM_C] = add_from_c_x86,
						[ROLE_CLONE] = add_clone_x86 } },
	[EHPROF_ISA_ARM64] = { .code_align = 4,
			       .fp_slot = FP_BELOW_FRAME,
			       .add_switch = { [ROLE_SWITCH] = add_switch_arm64,
					       [ROLE_TO_C] = add_to_c_arm64,
					       [ROLE_FROM_C] =
						       add_from_c_arm64 } },
	[EHPROF_ISA_X86_32] = { .code_align = 1, .fp_slot = FP_NOT_SAVED },
	[EHPROF_ISA_ARM] = { .code_align = 4, .fp_slot = FP_NOT_SAVED },
	[EHPROF_ISA_MIPS] = { .code_align = 4, .fp_slot = FP_NOT_SAVED },
	[EHPROF_ISA_RISCV64] = { .code_align = 2, .fp_slot = FP_NOT_SAVED },
};

static void add_switch(struct go_job *job, enum go_role role)
{
	uint64_t start = job->function.start;

	job->code_size =
		(size_t)MIN(job->function.end - start, MAX_SWITCH_BYTES);
	if (job->go->arch->add_switch[role] &&
	    elf_file_read_address(job->go->elf, start, job->code,
				  job->code_size))
		job->go->arch->add_switch[role](job);
}

/* Keeps later providers, which would guess wrong, away from what is left. */
static void add_lost(struct go_job *job)
{
	static const uint8_t program[] = { CFA_DEF_CFA_EXPRESSION, 3,
					   EXPR_BREGX, 127, 0 };

	cfi_writer_add_program(job->out, job->function.start, job->function.end,
			       program, sizeof(program), 0);
}

/*
 * A wrapper between Go's two calling conventions has the name of the function
 * that it wraps, and so does a function that is assembly only on other CPUs.
 */
static bool is_compiled(const struct go_job *job)
{
	AUTO_BUF struct buf file = { 0 };

	go_pclntab_file(job->go->table, &job->function,
			go_pclntab_value(job->go->table, &job->function,
					 job->function.file_values,
					 job->function.start),
			&file);
	return !text_ends_with(buf_text(&file), ".s");
}

static void add_function(struct go_job *job)
{
	const struct row root = { job->function.start, ROW_OUTERMOST };
	bool call_pushes = job->go->isa->link == EHPROF_NO_COLUMN;
	enum go_role role = find_role(job);

	job->code_size = 0;
	if (role != ROLE_PLAIN && role != ROLE_ROOT && role != ROLE_INJECTED &&
	    is_compiled(job))
		role = ROLE_PLAIN;
	if (role == ROLE_ROOT) {
		cfi_writer_add(job->out, &root, 1, job->function.end, 0);
	} else if (role == ROLE_PLAIN ||
		   (role == ROLE_INJECTED && call_pushes)) {
		go_rows_add(job, job->function.start, go_rows_make(job, false),
			    role == ROLE_INJECTED ? ROWS_SIGNAL_FRAME : 0);
	} else {
		add_switch(job, role);
		add_lost(job);
	}
}

/*
 * The C start files and the linker's last mark touch Go's code. Analysing them
 * would take in all the Go code nearby, which has no FDE either.
 */
static void add_borders(struct go_job *job)
{
	struct go_pclntab *table = job->go->table;

	if (go_pclntab_function(table, 0, &job->function) &&
	    job->function.start >= MAX_FILLER_BYTES) {
		job->function.end = job->function.start;
		job->function.start -= MAX_FILLER_BYTES;
		add_lost(job);
	}
	if (go_pclntab_function(table, go_pclntab_search(table, UINT64_MAX) - 1,
				&job->function)) {
		job->function.start = job->function.end;
		job->function.end += LAST_MARK_BYTES;
		add_lost(job);
	}
}

static void go_cover(void *state, uint64_t start, uint64_t end,
		     struct cfi_writer *out)
{
	struct go_job job = { .go = state, .out = out };
	uint32_t index = go_pclntab_search(job.go->table, start);

	/* Empty functions could otherwise make the work unbounded. */
	for (uint64_t left = end - start + 1; left; left--, index++) {
		if (!go_pclntab_function(job.go->table, index, &job.function) ||
		    job.function.start >= end)
			break;
		if (job.function.sp_values)
			add_function(&job);
		/* The linker's own marks, such as the build id, are no code. */
		else if (job.function.end - job.function.start <=
			 MAX_FILLER_BYTES)
			add_lost(&job);
	}
	add_borders(&job);
	vec_free(&job.made);
}

static void *go_open(struct cfi_context *context)
{
	struct go_rules go = { .elf = context->elf,
			       .isa = context->isa,
			       .arch = &go_architectures[context->info->isa] };

	/* An instruction set that is not in the table gets no rules. */
	go.table = go.arch->code_align ? go_pclntab_open(go.elf) : NULL;
	return go.table ? xmemdup(&go, sizeof(go)) : NULL;
}

static void go_trim(void *state)
{
	go_pclntab_trim(((struct go_rules *)state)->table);
}

static void go_close(void *state)
{
	go_pclntab_close(((struct go_rules *)state)->table);
	free(state);
}

static bool go_function_at(void *state, uint64_t address, uint64_t *start)
{
	struct go_function function;

	if (!go_pclntab_function_at(((struct go_rules *)state)->table, address,
				    &function))
		return false;
	*start = function.start;
	return true;
}

const struct cfi_provider go_provider = {
	.origin = RULE_GO,
	.open = go_open,
	.close = go_close,
	.trim = go_trim,
	.cover = go_cover,
	.function_at = go_function_at,
};
