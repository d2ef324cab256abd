// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The few instructions in C libraries and vDSOs that no call leads to, or that
 * two stacks share: the return from a signal, the start of a thread or a fiber,
 * and lazy binding. Their CFI is missing or wrong, so their bytes tell them.
 */
#include "elf/builder.h"

/* Further than any pattern and its rules reach from one another. */
#define MARGIN 96
#define X86_64_RDX 1

enum span_kind {
	SPAN_END,
	/* The interrupted registers start @operand bytes above sp. */
	SPAN_SIGNAL,
	SPAN_OUTERMOST,
	/* One byte, which stands for a return to the address after it. */
	SPAN_FIBER,
	/* Outermost in a new thread; else a frame of @operand bytes. */
	SPAN_CLONE,
	SPAN_RETURN_IN_RDX,
	/* A frame of @operand bytes, if any, with the return address on top. */
	SPAN_PLAIN_FRAME,
};

struct span {
	enum span_kind kind;
	int8_t start, end;
	uint16_t operand;
};

struct pattern {
	enum ehprof_isa isa;
	const char *hex; /* a dot matches any four bits */
	uint8_t anchor; /* where its rarest byte is */
	struct span spans[4];
	bool starts_fde;
};

#define SIGRETURN(isa, hex, anchor, offset)                                    \
	{                                                                      \
		EHPROF_ISA_##isa, hex, anchor,                                 \
			{ { SPAN_SIGNAL, 0, sizeof(hex) / 2, offset } }, false \
	}

/* clang-format off */
static const struct pattern patterns[] = {
	/* Load the number of sigreturn or rt_sigreturn, and enter the kernel. */
	SIGRETURN(X86_64, "48c7c00f0000000f05", 8, 40),
	SIGRETURN(X86_64, "b80f0000000f05", 6, 40),
	SIGRETURN(X86_32, "b8ad000000cd80", 1, 176),
	{ EHPROF_ISA_X86_32, "58b877000000cd80", 6,
	  { { SPAN_SIGNAL, 0, 1, 20 }, { SPAN_SIGNAL, 1, 8, 16 } }, false },
	SIGRETURN(ARM64, "681180d2010000d4", 7, 312),
	SIGRETURN(ARM, "7770a0e3..00.0ef", 0, 32),
	SIGRETURN(ARM, "ad70a0e3..00.0ef", 0, 160),
	SIGRETURN(ARM, "772700df", 0, 32),
	SIGRETURN(ARM, "ad2700df", 0, 160),
	SIGRETURN(ARM, "4ff0770700df", 2, 32),
	SIGRETURN(ARM, "4ff0ad0700df", 2, 160),

	/* glibc: what a function given to makecontext returns to. */
	{ EHPROF_ISA_X86_64, "4889dc488b3c244885ff74", 2,
	  { { SPAN_FIBER, -1, 0, 0 }, { SPAN_OUTERMOST, 0, 26, 0 } }, false },
	{ EHPROF_ISA_X86_32, "c38d249c", 3, { { SPAN_FIBER, 0, 1, 0 } }, false },
	{ EHPROF_ISA_ARM64, "e00313aa......b5", 7,
	  { { SPAN_FIBER, -1, 0, 0 } }, true },
	{ EHPROF_ISA_ARM64, ".f2.03d5e00313aa......b5", 11,
	  { { SPAN_FIBER, -1, 0, 0 } }, true },
	{ EHPROF_ISA_ARM, "00f020e30400b0e1......1a", 11,
	  { { SPAN_FIBER, 3, 4, 0 } }, false },

	/* glibc's clone and clone3, from the system call on. */
	{ EHPROF_ISA_X86_64, "0f054885c07c..7401c3", 1,
	  { { SPAN_CLONE, 0, 10, 8 } }, false },
	{ EHPROF_ISA_X86_32, "cd805f5e5b85c00f8c........7401c3", 0,
	  { { SPAN_CLONE, 0, 3, 16 }, { SPAN_CLONE, 3, 4, 12 },
	    { SPAN_CLONE, 4, 5, 8 }, { SPAN_CLONE, 5, 16, 4 } }, false },
	{ EHPROF_ISA_X86_32, "cd8085c074095e5b0f8c........c3", 0,
	  { { SPAN_CLONE, 0, 7, 12 }, { SPAN_CLONE, 7, 8, 8 },
	    { SPAN_CLONE, 8, 15, 4 } }, false },
	{ EHPROF_ISA_ARM, "01985df808cbe047", 5,
	  { { SPAN_OUTERMOST, 0, 15, 0 } }, false },
	/* musl's clone and vfork. */
	{ EHPROF_ISA_X86_64, "0f0585c0750f31ed5f41ffd1", 1,
	  { { SPAN_CLONE, 0, 6, 8 }, { SPAN_OUTERMOST, 6, 21, 0 },
	    { SPAN_CLONE, 21, 22, 8 } }, false },
	{ EHPROF_ISA_X86_64, "5ab83a0000000f0552", 0,
	  { { SPAN_RETURN_IN_RDX, 1, 9, 0 } }, false },

	/* The copy of __x86.get_pc_thunk.bx in glibc's start files. */
	{ EHPROF_ISA_X86_32, "8b1c24c3", 1,
	  { { SPAN_PLAIN_FRAME, 0, 4, 4 } }, false },

	/* glibc's _start, whose CFI begins late and runs on over __wrap_main. */
	{ EHPROF_ISA_ARM64, ".f2.03d51d0080d21e0080d2e50300aa", 4,
	  { { SPAN_OUTERMOST, 0, 4, 0 } }, false },
	{ EHPROF_ISA_ARM64, "030080d2040080d2......9.......9..f2.03d5......1.", 19,
	  { { SPAN_PLAIN_FRAME, 16, 24, 0 } }, false },
	/* glibc's plain memcpy, which pushes a register that its CFI leaves out. */
	{ EHPROF_ISA_X86_32, "5089c8c1e90283e003f3a589c1f3a45889c789d6", 10,
	  { { SPAN_PLAIN_FRAME, 1, 16, 8 } }, false },

	/* glibc's lazy binding, whose CFI forgets what the PLT has pushed. */
	{ EHPROF_ISA_ARM64, ".f2.03d5e827b3a9e61f01a9", 6,
	  { { SPAN_PLAIN_FRAME, 0, 4, 16 } }, true },
	{ EHPROF_ISA_ARM64, "e827b3a9e61f01a9", 2,
	  { { SPAN_PLAIN_FRAME, 0, 4, 16 }, { SPAN_PLAIN_FRAME, 4, 64, 224 } },
	  false },
	{ EHPROF_ISA_ARM64, "e827cda8f17bc1a800021fd6", 2,
	  { { SPAN_PLAIN_FRAME, -64, 4, 224 }, { SPAN_PLAIN_FRAME, 4, 8, 16 },
	    { SPAN_PLAIN_FRAME, 8, 12, 0 } }, false },
	{ EHPROF_ISA_ARM, "1f002de904001ee50e104ce0", 11,
	  { { SPAN_PLAIN_FRAME, 0, 4, 4 }, { SPAN_PLAIN_FRAME, 4, 32, 24 },
	    { SPAN_PLAIN_FRAME, 32, 36, 0 } }, false },
};
/* clang-format on */

void *stub_open(struct object *obj, struct tables *tables)
{
	struct stub_state state = { tables, object_info(obj) };

	return xmemdup(&state, sizeof(state));
}

static unsigned int hex_digit(char digit)
{
	return (unsigned int)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

bool stub_matches(const uint8_t *code, size_t size, const char *hex)
{
	for (size_t i = 0; hex[i]; i++)
		if (i / 2 >= size ||
		    (hex[i] != '.' &&
		     hex_digit(hex[i]) !=
			     (code[i / 2] >> (i % 2 ? 0 : 4) & 15u)))
			return false;
	return true;
}

/* The columns of the words in a signal frame, in the kernel's order. */
static size_t signal_layout(enum ehprof_isa isa, uint8_t *columns)
{
	static const uint8_t x86_64[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5,
					  4, 6, 3,  1,	0,  2,	7,  16 };
	static const uint8_t x86_32[] = {
		7, 6, 5, 4, 3, 2, 1, 0, EHPROF_NO_COLUMN, EHPROF_NO_COLUMN, 8
	};
	size_t count = ehprof_abi(isa)->pc + 1u;

	for (size_t i = 0; i < count; i++)
		columns[i] = (uint8_t)i;
	if (isa == EHPROF_ISA_X86_64)
		memcpy(columns, x86_64, sizeof(x86_64));
	if (isa != EHPROF_ISA_X86_32)
		return count;
	memcpy(columns, x86_32, sizeof(x86_32));
	return sizeof(x86_32);
}

static void add_signal_frame(struct rows *rows, uint64_t start, uint64_t end,
			     unsigned int offset, unsigned int flags)
{
	const struct ehprof_abi *abi = ehprof_abi(rows->isa);
	uint8_t program[3 + 4 * EHPROF_NR_COLUMNS] = { CFA_DEF_CFA, abi->sp };
	uint8_t columns[EHPROF_NR_COLUMNS];
	size_t count = signal_layout(rows->isa, columns), size = 3;

	for (size_t i = 0; i < count; i++, offset += abi->word) {
		if (columns[i] == EHPROF_NO_COLUMN)
			continue;
		program[size++] = CFA_OFFSET_EXTENDED;
		program[size++] = columns[i];
		program[size++] = (uint8_t)(offset | 0x80);
		program[size++] = (uint8_t)(offset >> 7);
	}
	rows_add_program(rows, start, end, program, size,
			 flags | ROWS_SIGNAL_FRAME);
}

/* The system call returns 0 to the new thread, whose return address is 0 too. */
static void add_clone(struct rows *rows, uint64_t start, uint64_t end,
		      uint8_t frame_bytes)
{
	const struct ehprof_abi *abi = ehprof_abi(rows->isa);
	/* clang-format off */
	const uint8_t program[] = {
		CFA_DEF_CFA, abi->sp, frame_bytes,
		CFA_VAL_EXPRESSION, abi->pc, 12,
			EXPR_BREG0, 0, EXPR_BRA, 4, 0,
			EXPR_LIT0, EXPR_SKIP, 3, 0,
			EXPR_LIT0 + abi->word, EXPR_MINUS, EXPR_DEREF,
		/* i386 passes arguments in ebx, esi and edi. */
		CFA_UNDEFINED, 3, CFA_UNDEFINED, 6, CFA_UNDEFINED, 7,
	};
	/* clang-format on */

	rows_add_program(rows, start, end, program,
			 sizeof(program) - (abi->word == 8 ? 6 : 0), 0);
}

static void add_span(struct rows *rows, uint64_t address,
		     const struct span *span)
{
	const struct ehprof_abi *abi = ehprof_abi(rows->isa);
	uint64_t end = address + (uint64_t)(int64_t)span->end;
	struct row row = { .address = address + (uint64_t)(int64_t)span->start,
			   .kind = ROW_OUTERMOST,
			   .cfa_reg = abi->sp };

	switch (span->kind) {
	case SPAN_SIGNAL:
		/* A return here is looked up by the byte before it. */
		if (!span->start)
			add_signal_frame(rows, address - 1, address,
					 span->operand, ROWS_CALL_SITES_ONLY);
		/* Likewise the last byte may stand for the next trampoline. */
		add_signal_frame(rows, row.address,
				 end - (span->end - span->start > 1),
				 span->operand, 0);
		break;
	case SPAN_CLONE:
		add_clone(rows, row.address, end, (uint8_t)span->operand);
		break;
	case SPAN_RETURN_IN_RDX:
		row.kind = ROW_FRAME;
		row.ra_in_reg = true;
		row.ra_reg = X86_64_RDX;
		rows_add(rows, &row, 1, end, 0);
		break;
	case SPAN_PLAIN_FRAME:
		row.kind = ROW_FRAME;
		row.cfa_offset = span->operand;
		row.saved = span->operand ? 1u << rows_ra_column(rows->isa) : 0;
		row.offset[rows_ra_column(rows->isa)] = -abi->word;
		rows_add(rows, &row, 1, end, 0);
		break;
	default:
		rows_add(rows, &row, 1, end,
			 span->kind == SPAN_FIBER ? ROWS_CALL_SITES_ONLY : 0);
	}
}

/* While sigreturn runs, the pc is the address after its last instruction. */
static void add_signal_tail(struct stub_state *stub, struct rows *rows,
			    uint64_t end, const struct span *span)
{
	uint8_t code[16];

	if (tables_read_around(stub->tables, end, 0, code, sizeof(code)) &&
	    padding_length(rows->isa, code, sizeof(code)) &&
	    !tables_eh_frame_at(stub->tables, end))
		add_signal_frame(rows, end, end + 1, span->operand, 0);
}

static void add_pattern(struct stub_state *stub, struct rows *rows,
			const struct pattern *pattern, uint64_t address)
{
	const struct frame_record *own =
		tables_eh_frame_at(stub->tables, address);
	const struct span *span = pattern->spans;
	bool is_x86 = ehprof_abi(rows->isa)->link == EHPROF_NO_COLUMN;

	if ((pattern->starts_fde && (!own || own->fde.start != address)) ||
	    (!is_x86 && address & 1))
		return;
	/*
	 * Only on x86 can a signal frame's own CFI be trusted to be whole, and
	 * only if it has the byte before, which Linux 7's 32-bit vDSO leaves out.
	 */
	if (!is_x86 || !own || !own->cie.signal_frame ||
	    own->fde.start == address)
		for (size_t i = 0; i < ARRAY_SIZE(pattern->spans); i++)
			if (pattern->spans[i].kind)
				add_span(rows, address, &pattern->spans[i]);
	while (span->kind == SPAN_SIGNAL && span[1].kind)
		span++;
	if (span->kind == SPAN_SIGNAL)
		add_signal_tail(stub, rows, address + (uint8_t)span->end, span);
}

static void trampolines_cover(void *state, uint64_t start, uint64_t end,
			      struct rows *rows)
{
	size_t size = (size_t)(end - start) + 2 * (size_t)MARGIN;
	AUTO_FREE uint8_t *code = xmalloc(size);
	struct stub_state *stub = state;

	if (!tables_read_around(stub->tables, start, MARGIN, code, size))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		const struct pattern *pattern = &patterns[i];
		const char *hex = pattern->hex + 2 * (size_t)pattern->anchor;
		int anchor = (int)(hex_digit(hex[0]) << 4 | hex_digit(hex[1]));
		const uint8_t *next = code + pattern->anchor;

		while (pattern->isa == rows->isa &&
		       (next = memchr(next, anchor,
				      (size_t)(code + size - next)))) {
			size_t at = (size_t)(next++ - code) - pattern->anchor;

			if (stub_matches(code + at, size - at, pattern->hex))
				add_pattern(stub, rows, pattern,
					    start - MARGIN + at);
		}
	}
}

const struct rule_source trampoline_source = {
	.origin = RULE_STUB,
	.open = stub_open,
	.close = free,
	.cover = trampolines_cover,
};
