// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Unwind rules for the builtins of V8, the JIT runtime of Node.js, on x86-64. They
 * are one long stretch without tables. Callees move the stack pointer there, so
 * analysis of the code tells only whether a frame exists; its pointer does the
 * rest, and every builtin has one wherever it makes a call.
 */
#include "arch/x86_registers.h"
#include "cfi/providers/from_machine_code.h"
#include "elf/elf_hash.h"

#define MIN_BUILTINS_BYTES (256 << 10)
#define MAX_BUILTINS_BYTES (16 << 20)
#define ALIGNMENT 32 /* of each builtin, which follows an int3 */
#define MAX_BRANCH_BYTES (256 << 10)
/* From leaving the frame to the return or the tail call. */
#define EPILOGUE_BYTES 32
#define MAX_PROBES 4096

struct range {
	uint32_t start, end; /* from the first builtin */
};

struct v8_rules {
	const struct insn_decoder *decoder;
	uint64_t start, end;
	VEC(struct range) framed;
	void *derive; /* NULL in a build without it */
};

struct collector {
	const struct insn_decoder *decoder;
	struct cfi_writer *out;
	uint64_t base; /* of the addresses of spans */
	uint64_t end; /* of the rows so far */
	VEC(struct row) made;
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

static size_t branch_target(const uint8_t *code, size_t at, size_t size)
{
	if (size - at < 6 || code[at] != 0x0f || code[at + 1] >> 4 != 8 ||
	    load_u32(code + at + 2) >= MAX_BRANCH_BYTES)
		return 0;
	return at + 6 + load_u32(code + at + 2);
}

static void add_framed(struct v8_rules *v8, size_t start, size_t end)
{
	if (start < end)
		vec_push(&v8->framed,
			 (struct range){ (uint32_t)start, (uint32_t)end });
}

/*
 * A builtin that starts by making its frame keeps it up to each exit. That
 * holds for the big ones, whose jump tables are beyond analysis.
 */
static void find_framed(struct v8_rules *v8, const uint8_t *code, size_t size)
{
	size_t from = 0, reach = 0;
	bool framed = false;

	for (size_t at = 1; at < size; at++) {
		if (!((v8->start + at) % ALIGNMENT) && code[at - 1] == 0xcc &&
		    at > reach) {
			if (framed)
				add_framed(v8, from, at);
			framed = pattern_matches(code + at, size - at,
						 "554889e5");
			from = at + 4;
		}
		if (!framed)
			continue;
		reach = MAX(reach, branch_target(code, at, size));
		/* mov %rbp,%rsp; pop %rbp */
		if (code[at] == 0x48 &&
		    (pattern_matches(code + at, size - at, "488be55d") ||
		     pattern_matches(code + at, size - at, "4889ec5d"))) {
			add_framed(v8, from, at + 4);
			from = at + 4 + EPILOGUE_BYTES;
		} else if (code[at] == 0xc3 && code[at - 1] == 0x5d) {
			add_framed(v8, from, at);
			from = MAX(from, at + 1);
		}
	}
}

static void *v8_open(struct cfi_context *context)
{
	struct elf_file *elf = context->elf;
	const struct elf_section *text = elf_section(elf, ".text");
	AUTO_FREE uint8_t *code = NULL;
	struct v8_rules v8 = { .decoder = context->arch->decoder };
	size_t size;

	if (!text ||
	    !elf_hash_find(elf, "_ZN2v87Isolate10GetCurrentEv", NULL) ||
	    !find_builtins(context, text->address, &v8) ||
	    v8.end - v8.start > MAX_BUILTINS_BYTES)
		return NULL;
	size = (size_t)(v8.end - v8.start);
	code = xmalloc(size);
	if (elf_file_read_address(elf, v8.start, code, size))
		find_framed(&v8, code, size);
	v8.derive = derive_provider.open(context);
	return xmemdup(&v8, sizeof(v8));
}

static void v8_trim(void *state)
{
	const struct v8_rules *v8 = state;

	if (v8->derive)
		derive_provider.trim(v8->derive);
}

static void v8_close(void *state)
{
	struct v8_rules *v8 = state;

	if (v8->derive)
		derive_provider.close(v8->derive);
	vec_free(&v8->framed);
	free(v8);
}

static struct row framed_row(uint64_t address)
{
	return (struct row){ .address = address,
			     .kind = ROW_FRAME,
			     .cfa_reg = RBP,
			     .cfa_offset = 16,
			     .saved = 1 << RBP | 1 << RIP,
			     .lost = X86_64_CALLEE_SAVED,
			     .offset = { [RBP] = -16, [RIP] = -8 } };
}

/* Hands over the rows so far, and covers what is unknown up to @next. */
static void flush(struct collector *to, uint64_t next)
{
	struct row unknown = framed_row(to->end);

	cfi_writer_add(to->out, to->made.items, to->made.count, to->end, 0);
	to->made.count = 0;
	if (to->end < next)
		cfi_writer_add(to->out, &unknown, 1, next,
			       ROWS_CALL_SITES_ONLY);
}

static void collect(void *context, const struct span *span)
{
	struct collector *to = context;
	uint64_t start = to->base + span->start;
	struct row row;

	frame_to_row(to->decoder, &span->frame, &row);
	row.address = start;
	/* Only just after its push is rbp saved and yet not the frame's. */
	if (row.kind == ROW_FRAME && row.saved >> RBP & 1 &&
	    row.offset[RBP] == -16 &&
	    (row.cfa_offset != 16 || span->end - span->start > 3))
		row = framed_row(start);
	else if (row.kind != ROW_FRAME || span->function % ALIGNMENT)
		return;
	if (start > to->end)
		flush(to, start);
	if (!to->made.count || row.cfa_reg != RBP ||
	    to->made.items[to->made.count - 1].cfa_reg != RBP)
		vec_push(&to->made, row);
	to->end = to->base + span->end;
}

static void v8_cover(void *state, uint64_t start, uint64_t end,
		     struct cfi_writer *out)
{
	const struct v8_rules *v8 = state;
	struct collector to = { .decoder = v8->decoder,
				.out = out,
				.base = v8->start >> 32 << 32,
				.end = MAX(start, v8->start) };

	end = MIN(end, v8->end);
	if (to.end >= end)
		return;
	vec_for_each(range, &v8->framed) {
		if (v8->start + range->end > start &&
		    v8->start + range->start < end) {
			struct row row = framed_row(v8->start + range->start);

			cfi_writer_add(out, &row, 1, v8->start + range->end, 0);
		}
	}
	derive_spans(v8->derive, to.end, end, collect, &to);
	flush(&to, end);
	vec_free(&to.made);
}

static bool v8_function_at(void *state, uint64_t address, uint64_t *start)
{
	const struct v8_rules *v8 = state;

	return v8->derive && address >= v8->start && address < v8->end &&
	       derive_provider.function_at(v8->derive, address, start);
}

const struct cfi_provider v8_provider = {
	.origin = RULE_DERIVED,
	.only_isa = EHPROF_ISA_X86_64,
	.open = v8_open,
	.close = v8_close,
	.trim = v8_trim,
	.cover = v8_cover,
	.function_at = v8_function_at,
};
