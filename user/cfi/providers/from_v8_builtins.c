// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwind rules for the builtins of V8, the JIT runtime of Node.js, on x86-64. They
 * are one long stretch without tables, of which a program runs a small part. So
 * this cuts the stretch into groups that no branch leaves, mostly of one builtin,
 * and analyzes a group only when it is asked for.
 */
#include "arch/x86_registers.h"
#include "cfi/cfi_provider.h"
#include "cfi/providers/v8_frames.h"
#include "elf/elf_hash.h"

#define MIN_BUILTINS_BYTES (256 << 10)
#define MAX_BUILTINS_BYTES (16 << 20)
#define MAX_BRANCH_BYTES (48 << 10) /* twice the largest builtin of Node 20 */
#define MAX_GROUP_BYTES (512 << 10)
#define MAX_PROBES 4096
#define MAX_KEPT_SPANS (32 << 10)
#define TABLE_CODE_BYTES (4 << 10)
#define ROWS_AT_ONCE 32
#define BRANCH_BYTES 6

struct group {
	uint32_t start; /* its end is the next one's start */
	uint32_t first_span, nr_spans; /* none until it is analyzed */
};

struct v8_rules {
	const struct cfi_context *context;
	uint64_t start, end;
	uint64_t base; /* of the addresses of groups and spans */
	VEC(struct group) groups; /* the last only marks the end */
	v8_spans spans;
	struct code_reader *code;
};

static uint64_t next_fde(const struct cfi_context *context, uint64_t address)
{
	uint64_t start, end;

	return cfi_next_fde(context, address, &start, &end) ? start : 0;
}

static bool find_builtins(const struct cfi_context *context, uint64_t at,
			  struct v8_rules *v8)
{
	uint64_t low = at;

	for (int probes = 0;; probes++, at += MIN_BUILTINS_BYTES) {
		v8->end = next_fde(context, at);
		if (!v8->end || probes == MAX_PROBES)
			return false;
		if (v8->end >= at + MIN_BUILTINS_BYTES)
			break;
		low = at;
	}
	while (low < at) {
		uint64_t middle = low + (at - low) / 2;

		if (next_fde(context, middle) == v8->end)
			at = middle;
		else
			low = middle + 1;
	}
	v8->start = at;
	return true;
}

/* The furthest that a conditional branch from @at up to @end may lead. */
static size_t branch_reach(const uint8_t *code, size_t at, size_t end)
{
	size_t reach = 0;

	for (const uint8_t *next = code + at;
	     (next = memchr(next, 0x0f, (size_t)(code + end - next))); next++)
		if (next[1] >> 4 == 8 &&
		    load_number(next + 2, 4, false) < MAX_BRANCH_BYTES)
			reach = MAX(reach,
				    (size_t)(next - code) + BRANCH_BYTES +
					    load_number(next + 2, 4, false));
	return reach;
}

/* An int3 also follows a call that never returns, but a branch then leads past. */
static void find_groups(struct v8_rules *v8, const uint8_t *code, size_t size)
{
	uint32_t start = (uint32_t)(v8->start - v8->base);
	size_t searched = 0, reach = 0;

	vec_push(&v8->groups, (struct group){ start });
	for (size_t at = V8_ALIGNMENT - start % V8_ALIGNMENT; at < size;
	     at += V8_ALIGNMENT) {
		if (code[at - 1] != 0xcc || code[at] == 0xcc || at <= reach)
			continue;
		reach = MAX(reach, branch_reach(code, searched, at));
		searched = at;
		if (at > reach)
			vec_push(&v8->groups,
				 (struct group){ start + (uint32_t)at });
	}
	vec_push(&v8->groups, (struct group){ start + (uint32_t)size });
}

static void *v8_open(struct cfi_context *context)
{
	struct elf_file *elf = context->elf;
	const struct elf_section *text = elf_section(elf, ".text");
	AUTO_FREE uint8_t *code = NULL;
	struct v8_rules v8 = { .context = context };
	size_t size;

	if (!text || !elf_hash_find(elf, V8_MARK_SYMBOL, NULL) ||
	    !find_builtins(context, text->address, &v8) ||
	    v8.end - v8.start > MAX_BUILTINS_BYTES ||
	    v8.start >> 32 != v8.end >> 32)
		return NULL;
	v8.base = v8.start >> 32 << 32;
	size = (size_t)(v8.end - v8.start);
	code = xcalloc(size + BRANCH_BYTES, 1);
	if (!elf_file_read_address(elf, v8.start, code, size))
		return NULL;
	find_groups(&v8, code, size);
	return xmemdup(&v8, sizeof(v8));
}

static void v8_trim(void *state)
{
	struct v8_rules *v8 = state;

	code_reader_free(TAKE(v8->code));
}

static void v8_close(void *state)
{
	struct v8_rules *v8 = state;

	v8_trim(v8);
	vec_free(&v8->groups);
	vec_free(&v8->spans);
	free(v8);
}

void v8_builtins_list_groups(struct cfi_context *context, v8_addresses *out)
{
	struct v8_rules *v8 = v8_open(context);

	if (!v8)
		return;
	vec_for_each(group, &v8->groups)
		vec_push(out, v8->base + group->start);
	v8_close(v8);
}

static void v8_narrow(void *state, uint64_t file_offset, uint64_t *start,
		      uint64_t *end)
{
	const struct v8_rules *v8 = state;
	uint64_t low, high, aligned = file_offset & -(uint64_t)TABLE_CODE_BYTES;

	if (!elf_file_offset_of(v8->context->elf, v8->start, &low))
		return;
	high = low + (v8->end - v8->start);
	if (file_offset < low) {
		*end = MIN(*end, low);
	} else if (file_offset >= high) {
		*start = MAX(*start, high);
	} else {
		*start = MAX(*start, MAX(low, aligned));
		*end = MIN(*end, MIN(high, aligned + TABLE_CODE_BYTES));
	}
}

/* The group around @address, which must lie among the builtins, with its spans. */
static const struct group *group_at(struct v8_rules *v8, uint64_t address)
{
	const struct insn_decoder *decoder = v8->context->arch->decoder;
	struct group *group =
		v8->groups.items - 1 +
		vec_count_while(each, &v8->groups,
				each->start <= address - v8->base);

	if (group->nr_spans)
		return group;
	if (v8->spans.count > MAX_KEPT_SPANS) {
		v8->spans.count = 0;
		vec_for_each(each, &v8->groups)
			each->nr_spans = 0;
	}
	if (!v8->code)
		v8->code = code_reader_new(v8->context->elf, v8->base);
	group->first_span = (uint32_t)v8->spans.count;
	if (decoder && group[1].start - group->start <= MAX_GROUP_BYTES)
		v8_frames_find(decoder, v8->code, group->start, group[1].start,
			       &v8->spans);
	if (v8->spans.count == group->first_span)
		vec_push(&v8->spans,
			 (struct v8_span){ group->start, V8_UNKNOWN });
	group->nr_spans = (uint32_t)v8->spans.count - group->first_span;
	return group;
}

static const struct v8_span *
span_at(const struct v8_rules *v8, const struct group *group, uint64_t address)
{
	v8_spans own = { v8->spans.items + group->first_span, group->nr_spans };

	return own.items - 1 +
	       vec_count_while(each, &own, each->start <= address - v8->base);
}

/* A builtin keeps no register for its caller but rbp. */
static struct row row_of(uint64_t address, unsigned int frame)
{
	struct row row = { .address = address,
			   .kind = frame == V8_UNKNOWN ? ROW_UNKNOWN :
							 ROW_FRAME,
			   .cfa_reg = RSP,
			   .lost = X86_64_CALLEE_SAVED };

	if (frame >= V8_ON_STACK) {
		row.cfa_offset = 8 * (int32_t)(frame - V8_ON_STACK + 1);
		row_save(&row, RIP, -8);
	} else if (frame >= V8_IN_REG) {
		row.ra_in_reg = true;
		row.ra_reg = (uint8_t)(frame - V8_IN_REG);
	} else {
		row.cfa_reg = RBP;
		row.cfa_offset = 16;
		row_save(&row, RBP, -16);
		row_save(&row, RIP, -8);
	}
	return row;
}

/* Adds the rows from @start on that one call takes. Returns where they end. */
static uint64_t add_rows(struct v8_rules *v8, uint64_t start, uint64_t end,
			 struct cfi_writer *out)
{
	const struct group *group = group_at(v8, start);
	const struct v8_span *span = span_at(v8, group, start),
			     *last = v8->spans.items + group->first_span +
				     group->nr_spans - 1;
	struct row rows[ROWS_AT_ONCE];
	size_t count = 0;

	end = MIN(end, v8->base + group[1].start);
	for (; start < end && count < ROWS_AT_ONCE; span++) {
		rows[count++] = row_of(start, span->frame);
		start = span < last ? MIN(end, v8->base + span[1].start) : end;
	}
	cfi_writer_add(out, rows, count, start, 0);
	return start;
}

static void v8_cover(void *state, uint64_t start, uint64_t end,
		     struct cfi_writer *out)
{
	struct v8_rules *v8 = state;
	struct row framed;

	start = MAX(start, v8->start);
	end = MIN(end, v8->end);
	if (start >= end)
		return;
	for (uint64_t at = start; at < end;)
		at = add_rows(v8, at, end, out);
	/* What is left unknown still has a frame wherever it makes a call. */
	framed = row_of(start, V8_FRAMED);
	cfi_writer_add(out, &framed, 1, end, ROWS_CALL_SITES_ONLY);
}

static bool v8_function_at(void *state, uint64_t address, uint64_t *start)
{
	struct v8_rules *v8 = state;
	const struct v8_span *span;
	const struct group *group;

	if (address < v8->start || address >= v8->end)
		return false;
	group = group_at(v8, address);
	span = span_at(v8, group, address);
	while (!span->starts_builtin && span->start > group->start)
		span--;
	*start = v8->base + span->start;
	return true;
}

const struct cfi_provider v8_provider = {
	.origin = RULE_DERIVED,
	.only_isa = EHPROF_ISA_X86_64,
	.open = v8_open,
	.close = v8_close,
	.trim = v8_trim,
	.narrow = v8_narrow,
	.cover = v8_cover,
	.function_at = v8_function_at,
};
