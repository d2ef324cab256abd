// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwind rules for Go code. The table gives each frame's size at each pc. The
 * few functions of the runtime that change stacks have rules of their own.
 */
#include "elf/builder.h"
#include "runtimes/go_table.h"
#include "util/text.h"

#define MAX_FRAME_BYTES (1 << 30)
#define MAX_FILLER_BYTES 256
#define LAST_MARK_BYTES 32
#define MAX_SWITCH_BYTES 2048
#define X86_64_CALLEE_SAVED 0xf008 /* rbx, and r12 to r15 */
#define ARM64_CALLEE_SAVED 0x1ff80000 /* x19 to x28 */

enum role {
	ROLE_PLAIN,
	ROLE_ROOT, /* a stack starts here */
	ROLE_SWITCH, /* moves sp, but leaves the frame pointer alone */
	ROLE_TO_C,
	ROLE_FROM_C,
	ROLE_INJECTED, /* a signal handler made it look as if called */
	ROLE_CLONE,
	ROLE_LOST, /* moves sp in a way that is not known */
};

/* Go 1.16 flags none of these, so they go by name. */
static const struct {
	const char *name;
	enum role role;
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

struct go_rules {
	struct object *obj;
	struct go_table *table;
	enum ehprof_isa isa;
	const struct ehprof_abi *abi;
};

/* The function whose rules are being made. */
struct job {
	const struct go_rules *go;
	struct rows *rows;
	struct go_function function;
	VEC(struct row) made;
	/* How far past the first growth of the frame each has happened. */
	unsigned int fp_saved_after, fp_set_after;
	int32_t frame_bytes; /* after that growth */
	uint8_t code[MAX_SWITCH_BYTES];
	size_t code_size;
};

static enum role find_role(const struct job *job)
{
	AUTO_BUF struct buf name = { 0 };

	go_table_name(job->go->table, job->function.name, &name);
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!strcmp(buf_text(&name), roles[i].name))
			return roles[i].role;
	return job->function.flags & GO_FLAG_WRITES_SP ? ROLE_LOST : ROLE_PLAIN;
}

static void save(struct row *row, unsigned int column, int32_t offset)
{
	row->saved |= 1u << column;
	row->offset[column] = offset;
}

/* A frame of @size bytes, not counting what an x86 call pushes. */
static struct row frame_row(const struct job *job, uint64_t address,
			    int32_t size, bool fp_saved)
{
	const struct ehprof_abi *abi = job->go->abi;
	struct row row = { .address = address,
			   .kind = ROW_FRAME,
			   .cfa_reg = abi->sp,
			   .cfa_offset = size };

	if (abi->link == EHPROF_NO_COLUMN) {
		row.cfa_offset += abi->word;
		save(&row, abi->pc, -abi->word);
	} else if (size) {
		save(&row, abi->link, -size);
	}
	/* On arm64 it lies just below the frame. */
	if (fp_saved && abi->word == 8)
		save(&row, abi->fp,
		     job->go->isa == EHPROF_ISA_ARM64 ? -size - 8 : -16);
	return row;
}

static struct row fp_row(const struct job *job, uint64_t address, int32_t size)
{
	struct row row = frame_row(job, address, size, true);

	row.cfa_reg = job->go->abi->fp;
	row.cfa_offset = -row.offset[row.cfa_reg];
	return row;
}

/* Before 1.21, x86-64 makes the whole frame and then stores rbp in it. */
static void measure_prologue(struct job *job, int32_t size)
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

static bool is_push(const struct job *job, uint64_t end)
{
	uint8_t last;

	return job->go->isa == EHPROF_ISA_X86_64 &&
	       object_read_address(job->go->obj, end - 1, &last, 1) &&
	       last == 0x55;
}

static void add_run(struct job *job, const struct go_run *run, bool by_fp)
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
		vec_push(&job->made, frame_row(job, run->start, size, false));
	if (size && saved_at < until)
		vec_push(&job->made, frame_row(job, saved_at, size, true));
	/* All but a pop restore the frame pointer one instruction early. */
	if (job->fp_saved_after)
		until -= 4;
	if (!by_fp || !size || set_at >= until)
		return;
	if (set_at == saved_at)
		job->made.count--;
	vec_push(&job->made, fp_row(job, set_at, size));
	if (until < run->end)
		vec_push(&job->made, frame_row(job, until, size, true));
}

/* Returns where the rules end. */
static uint64_t make_rows(struct job *job, bool by_fp)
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
static void add_rows(struct job *job, uint64_t start, uint64_t end,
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
static void add_lost(struct job *job)
{
	static const uint8_t program[] = { CFA_DEF_CFA_EXPRESSION, 3,
					   EXPR_BREGX, 127, 0 };

	rows_add_program(job->rows, job->function.start, job->function.end,
			 program, sizeof(program), 0);
}

/* Where @hex next occurs in the function, or else the function's size. */
static size_t search(const struct job *job, size_t from, const char *hex)
{
	size_t step = job->go->isa == EHPROF_ISA_ARM64 ? 4 : 1;

	while (from < job->code_size &&
	       !stub_matches(job->code + from, job->code_size - from, hex))
		from += step;
	return MIN(from, job->code_size);
}

static bool has(const struct job *job, const char *hex)
{
	return search(job, 0, hex) < job->code_size;
}

static void add_switch(struct job *job)
{
	uint64_t start = job->function.start, end = make_rows(job, true);
	struct row row = fp_row(job, start, 8);

	if (job->go->isa == EHPROF_ISA_ARM64) {
		/* Up to 1.20 the other stack's frame pointer is loaded too. */
		if (search(job, 0, "9d..40f9") > search(job, 0, ".0..3fd6") ||
		    !has(job, "9d..40f9"))
			add_rows(job, start, end, 0);
	} else if (job->frame_bytes) {
		add_rows(job, start, end, 0);
	} else {
		/* With no frame of its own, rbp leads past its direct caller. */
		rows_add(job->rows, &row, 1, end, ROWS_CALL_SITES_ONLY);
	}
}

/*
 * While C runs, the goroutine's stack may move. So the system stack holds the
 * goroutine and the depth in its stack, or else 0 and the old stack pointer.
 */
static void add_cgo_call(struct job *job, size_t start, size_t end,
			 uint8_t goroutine, uint8_t depth)
{
	const struct ehprof_abi *abi = job->go->abi;
	struct row row = frame_row(job, 0, job->frame_bytes, job->frame_bytes);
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

static void add_to_c_x86(struct job *job)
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
		uint64_t end = make_rows(job, false);

		add_cgo_call(job, call, back, goroutine, goroutine - 8);
		add_rows(job, start + back,
			 MIN(end, start + search(job, back, "c3") + 1), 0);
		at = search(job, back, "4883e4f0");
	}
	make_rows(job, true);
	if (job->frame_bytes)
		add_switch(job);
	else /* until the sub that precedes the first and, or a load of %rsp */
		add_rows(job, start, start + search(job, 0, "488b66"), 0);
}

static void add_to_c_arm64(struct job *job)
{
	uint64_t start = job->function.start, end = make_rows(job, false);

	for (size_t call = 0; (call = search(job, call, "20003fd6")) <
			      job->code_size; /* blr x1 */
	     call += 4) {
		size_t back = search(job, call, ".f000091") + 4; /* to sp */

		add_cgo_call(job, call, back, 0, 8);
	}
	add_rows(job, start, MIN(end, start + search(job, 0, ".f000091") + 4),
		 0);
}

static void add_from_c(struct job *job)
{
	const struct ehprof_abi *abi = job->go->abi;
	uint64_t end = make_rows(job, false);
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
		save(row, abi->fp,
		     (int32_t)(load_u32(job->code + store) >> 15 & 63) * 8 -
			     row->cfa_offset);
		save(row, abi->link, row->offset[abi->fp] + 8);
	}
	add_rows(job, job->function.start, end,
		 abi->link == EHPROF_NO_COLUMN ? 0 : ROWS_CALL_SITES_ONLY);
}

static void add_special(struct job *job, enum role role)
{
	bool is_x86 = job->go->isa == EHPROF_ISA_X86_64;
	uint64_t start = job->function.start;

	job->code_size =
		(size_t)MIN(job->function.end - start, MAX_SWITCH_BYTES);
	if (job->go->abi->word != 8 ||
	    !object_read_address(job->go->obj, start, job->code,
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
		add_rows(job, start,
			 MIN(make_rows(job, false),
			     start + search(job, 0, "4889f4")),
			 0);
}

/*
 * A wrapper between Go's two calling conventions has the name of the function
 * that it wraps, and so does a function that is assembly only on other CPUs.
 */
static bool is_compiled(const struct job *job)
{
	AUTO_BUF struct buf file = { 0 };

	go_table_file(job->go->table, &job->function,
		      go_table_value(job->go->table, &job->function,
				     job->function.file_values,
				     job->function.start),
		      &file);
	return !text_ends_with(buf_text(&file), ".s");
}

static void add_function(struct job *job)
{
	const struct row root = { job->function.start, ROW_OUTERMOST };
	bool is_x86 = job->go->abi->link == EHPROF_NO_COLUMN;
	enum role role = find_role(job);

	job->code_size = 0;
	if (role != ROLE_PLAIN && role != ROLE_ROOT && role != ROLE_INJECTED &&
	    is_compiled(job))
		role = ROLE_PLAIN;
	if (role == ROLE_ROOT) {
		rows_add(job->rows, &root, 1, job->function.end, 0);
	} else if (role == ROLE_PLAIN || (role == ROLE_INJECTED && is_x86)) {
		add_rows(job, job->function.start, make_rows(job, false),
			 role == ROLE_INJECTED ? ROWS_SIGNAL_FRAME : 0);
	} else {
		add_special(job, role);
		add_lost(job);
	}
}

/*
 * The C start files and the linker's last mark touch Go's code. Analysing them
 * would take in all the Go code nearby, which has no FDE either.
 */
static void add_borders(struct job *job)
{
	struct go_table *table = job->go->table;

	if (go_table_function(table, 0, &job->function) &&
	    job->function.start >= MAX_FILLER_BYTES) {
		job->function.end = job->function.start;
		job->function.start -= MAX_FILLER_BYTES;
		add_lost(job);
	}
	if (go_table_function(table, go_table_search(table, UINT64_MAX) - 1,
			      &job->function)) {
		job->function.start = job->function.end;
		job->function.end += LAST_MARK_BYTES;
		add_lost(job);
	}
}

static void go_cover(void *state, uint64_t start, uint64_t end,
		     struct rows *rows)
{
	struct job job = { .go = state, .rows = rows };
	uint32_t index = go_table_search(job.go->table, start);

	/* Empty functions could otherwise make the work unbounded. */
	for (uint64_t left = end - start + 1; left; left--, index++) {
		if (!go_table_function(job.go->table, index, &job.function) ||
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

static void *go_open(struct object *obj, struct tables *tables)
{
	struct go_rules go = { .obj = obj, .isa = object_info(obj)->isa };

	go.abi = ehprof_abi(go.isa);
	go.table = go.abi ? go_table_open(obj) : NULL;
	return go.table ? xmemdup(&go, sizeof(go)) : NULL;
}

static void go_trim(void *state)
{
	go_table_trim(((struct go_rules *)state)->table);
}

static void go_close(void *state)
{
	go_table_close(((struct go_rules *)state)->table);
	free(state);
}

static bool go_function_at(void *state, uint64_t address, uint64_t *start)
{
	struct go_function function;

	if (!go_table_function_at(((struct go_rules *)state)->table, address,
				  &function))
		return false;
	*start = function.start;
	return true;
}

const struct rule_source go_source = {
	.origin = RULE_GO,
	.open = go_open,
	.close = go_close,
	.trim = go_trim,
	.cover = go_cover,
	.function_at = go_function_at,
};
