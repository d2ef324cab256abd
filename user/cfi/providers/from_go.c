// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwind rules for Go code. The table gives each frame's size at each pc. The
 * few functions of the runtime that change stacks are in from_go_switches.c.
 */
#include "cfi/providers/from_go.h"

#include "util/text.h"

#define MAX_FRAME_BYTES (1 << 30)
#define MAX_FILLER_BYTES 256
#define LAST_MARK_BYTES 32

/* Go 1.16 flags none of these, so they go by name. */
static const struct {
	const char *name;
	enum go_role role;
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
};

static enum go_role find_role(const struct go_job *job)
{
	AUTO_BUF struct buf name = { 0 };

	go_pclntab_name(job->go->table, job->function.name, &name);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!strcmp(buf_text(&name), roles[i].name))
			return roles[i].role;
	return job->function.flags & GO_FLAG_WRITES_SP ? ROLE_LOST : ROLE_PLAIN;
}

/* A frame of @size bytes, not counting what an x86 call pushes. */
struct row go_frame_row(const struct go_job *job, uint64_t address,
			int32_t size, bool fp_saved)
{
	const struct ehprof_isa_info *abi = job->go->abi;
	struct row row = { .address = address,
			   .kind = ROW_FRAME,
			   .cfa_reg = abi->sp,
			   .cfa_offset = size };

	if (abi->link == EHPROF_NO_COLUMN) {
		row.cfa_offset += abi->word_size;
		go_save(&row, abi->pc, -abi->word_size);
	} else if (size) {
		go_save(&row, abi->link, -size);
	}
	/* On arm64 it lies just below the frame. */
	if (fp_saved && abi->word_size == 8)
		go_save(&row, abi->fp,
			job->go->isa == EHPROF_ISA_ARM64 ? -size - 8 : -16);
	return row;
}

struct row go_fp_row(const struct go_job *job, uint64_t address, int32_t size)
{
	struct row row = go_frame_row(job, address, size, true);

	row.cfa_reg = job->go->abi->fp;
	row.cfa_offset = -row.offset[row.cfa_reg];
	return row;
}

/* Before 1.21, x86-64 makes the whole frame and then stores rbp in it. */
static void measure_prologue(struct go_job *job, int32_t size)
{
	unsigned int store = size == 8 ? 4 : size - 8 < 128 ? 5 : 8;

	job->frame_bytes = size;
	if (job->go->isa == EHPROF_ISA_ARM64) {
		job->fp_saved_after = 4;
		job->fp_set_after = 8;
	} else if (job->go->isa == EHPROF_ISA_X86_64) {
		job->fp_saved_after = store;
		job->fp_set_after = 2 * store;
	}
}

static bool is_push(const struct go_job *job, uint64_t end)
{
	uint8_t last;

	return job->go->isa == EHPROF_ISA_X86_64 &&
	       elf_file_read_address(job->go->obj, end - 1, &last, 1) &&
	       last == 0x55;
}

static void add_run(struct go_job *job, const struct go_run *run, bool by_fp)
{
	uint64_t saved_at = run->start, set_at = run->start, until = run->end;
	int32_t size = run->value;

	if (size && !job->frame_bytes) {
		measure_prologue(job, size);
		if (by_fp && is_push(job, run->start)) {
			job->fp_saved_after = 0;
			job->fp_set_after = 3;
		}
		saved_at += job->fp_saved_after;
		set_at += job->fp_set_after;
	}
	if (saved_at > run->start || !size)
		vec_push(&job->made,
			 go_frame_row(job, run->start, size, false));
	if (size && saved_at < until)
		vec_push(&job->made, go_frame_row(job, saved_at, size, true));
	/* All but a pop restore the frame pointer one instruction early. */
	if (job->fp_saved_after)
		until -= 4;
	if (!by_fp || !size || set_at >= until)
		return;
	if (set_at == saved_at)
		job->made.count--;
	vec_push(&job->made, go_fp_row(job, set_at, size));
	if (until < run->end)
		vec_push(&job->made, go_frame_row(job, until, size, true));
}

/* Returns where the rules end. */
uint64_t go_make_rows(struct go_job *job, bool by_fp)
{
	struct go_run run =
		go_run_begin(&job->function, job->function.sp_values);
	uint64_t end = run.end;

	job->made.count = 0;
	job->frame_bytes = 0;
	job->fp_saved_after = job->fp_set_after = 0;
	while (go_run_next(job->go->table, &run) && run.value >= 0 &&
	       run.value < MAX_FRAME_BYTES) {
		/* Rules past the range are dropped, so keep only the last. */
		if (job->made.count > 4 && run.start < job->rows->low)
			job->made.count = 0;
		add_run(job, &run, by_fp);
		end = run.end;
		if (end >= job->rows->high && !job->code_size)
			break;
	}
	/* The filler after the code is no gap for later sources to look at. */
	return job->function.end - end <= MAX_FILLER_BYTES ? job->function.end :
							     end;
}

/* Adds the rules made, from @start up to @end. */
void go_add_rows(struct go_job *job, uint64_t start, uint64_t end,
		 unsigned int flags)
{
	struct row *first = job->made.items;
	size_t count = job->made.count;

	while (count && first[count - 1].address >= end)
		count--;
	for (; count > 1 && first[1].address <= start; count--)
		first++;
	if (!count || start >= end)
		return;
	first->address = MAX(first->address, start);
	rows_add(job->rows, first, count, end, flags);
}

/* Keeps later sources, which would guess wrong, away from what is left. */
static void add_lost(struct go_job *job)
{
	static const uint8_t program[] = { CFA_DEF_CFA_EXPRESSION, 3,
					   EXPR_BREGX, 127, 0 };

	rows_add_program(job->rows, job->function.start, job->function.end,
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
	bool is_x86 = job->go->abi->link == EHPROF_NO_COLUMN;
	enum go_role role = find_role(job);

	job->code_size = 0;
	if (role != ROLE_PLAIN && role != ROLE_ROOT && role != ROLE_INJECTED &&
	    is_compiled(job))
		role = ROLE_PLAIN;
	if (role == ROLE_ROOT) {
		rows_add(job->rows, &root, 1, job->function.end, 0);
	} else if (role == ROLE_PLAIN || (role == ROLE_INJECTED && is_x86)) {
		go_add_rows(job, job->function.start, go_make_rows(job, false),
			    role == ROLE_INJECTED ? ROWS_SIGNAL_FRAME : 0);
	} else {
		go_add_switches(job, role);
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
		     struct rows *rows)
{
	struct go_job job = { .go = state, .rows = rows };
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

static void *go_open(struct elf_file *obj, struct unwind_tables *tables)
{
	struct go_rules go = { .obj = obj, .isa = elf_file_info(obj)->isa };

	go.abi = ehprof_isa_info(go.isa);
	go.table = go.abi ? go_pclntab_open(obj) : NULL;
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

const struct cfi_provider go_source = {
	.origin = RULE_GO,
	.open = go_open,
	.close = go_close,
	.trim = go_trim,
	.cover = go_cover,
	.function_at = go_function_at,
};
