/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the reader knows about each instruction set. */
#ifndef EHPROF_ARCH_ARCH_OPS_H
#define EHPROF_ARCH_ARCH_OPS_H

#include "arch/pattern.h"
#include "elf/elf_file.h"

enum plt_effect {
	PLT_KEEPS,
	PLT_PUSHES,
	PLT_PUSHES_IN_HEADER, /* after the entry has pushed its number */
	PLT_PUSHES_LINK,
	PLT_JUMPS
};

struct plt_insn {
	const char *hex;
	enum plt_effect effect;
};

/* A process starts with @first, and has left that code for good after @last. */
struct entry_shape {
	const char *first, *last;
	uint8_t step; /* of the search for @last */
};

enum stub_kind {
	STUB_END,
	STUB_SIGNAL, /* the interrupted registers lie @regs_offset above sp */
	STUB_OUTERMOST,
	STUB_FIBER, /* one byte, which stands for a return to the next address */
	STUB_CLONE, /* outermost in the new thread, and else a STUB_FRAME */
	STUB_RETURN_IN_REG, /* the return address is in @ra_reg */
	STUB_MILLICODE, /* returns through t0, and has taken @frame_bytes */
	STUB_MILLICODE_END, /* likewise, but has given back as many as t1 says */
	STUB_LINK_FRAME, /* has @frame_bytes, with the return address in its register */
	STUB_UNDESCRIBED, /* has @frame_bytes more than its function's CFI says */
	STUB_FRAME, /* has @frame_bytes, if any, with the return address on top */
};

struct stub_rule {
	enum stub_kind kind;
	int8_t start, end; /* from the pattern's first byte */
	union {
		uint16_t regs_offset, frame_bytes, ra_reg;
	};
	uint8_t above_ra; /* the bytes of a STUB_FRAME above the return address */
};

/* Code that no call leads to or that two stacks share, and that lacks good CFI. */
struct trampoline {
	const char *hex;
	uint8_t rarest; /* the index of the byte to search for */
	struct stub_rule rules[4];
	bool starts_fde; /* it counts only at the start of an FDE */
};

/* Code that loads the number of sigreturn or rt_sigreturn, and enters the kernel. */
/* clang-format off */
#define SIGRETURN(code, offset) .hex = (code), \
	.rules = { { STUB_SIGNAL, .end = sizeof(code) / 2, .regs_offset = (offset) } }
/* clang-format on */

/*
 * To add an instruction set, once it has its struct ehprof_isa_info:
 *
 *  1. Fill this in, in NAME_stubs.c, and list it in arch_ops.c.
 *  2. For derived rules, fill in a struct insn_decoder in NAME_decode.c.
 *  3. For Go, add a line to the table in cfi/providers/from_go.c.
 *
 * Each list ends with an entry that is all zero.
 */
struct arch_ops {
	bool has_exidx;
	bool has_word_patterns; /* they spell 32-bit numbers, in any byte order */
	bool has_unaligned_code; /* instructions can start at odd addresses */
	bool trusts_signal_cfi; /* a signal frame's own CFI has every register */
	uint32_t reloc_abs32, reloc_abs64; /* R_* for a plain address, or 0 */
	/* The length of the filler instruction that @code starts with, or 0. */
	size_t (*padding_length)(const uint8_t *code, size_t size);
	/* Takes the place of the unwinder's own, where that has no use for one. */
	bool (*ends_in_call)(const uint8_t *code, bool big_endian);

	/* All that bfd, gold, lld and mold put in a PLT. The first match counts. */
	const struct plt_insn *plt_insns;
	uint8_t plt_push_bytes, plt_align;
	/* Optional: 16-byte entries that can be told with no section headers. */
	const char *const *unmistakable_plt;
	/* If an entry at @stub holds @address, the GOT slot that it uses; else 0. */
	uint64_t (*plt_slot)(struct elf_file *elf, uint64_t stub,
			     uint64_t address);

	const struct entry_shape *entry_shapes;
	const struct trampoline *trampolines;
	/* The columns in a signal frame, unless they are in order up to the pc. */
	const uint8_t *signal_columns;
	uint8_t nr_signal_columns;
	uint8_t signal_slot_bytes; /* if a register takes more than a word there */
	uint8_t syscall_result; /* its register */
	uint32_t clone_clobbers; /* callee-saved registers that hold arguments */

	const struct insn_decoder *decoder; /* optional */
	/* Optional: takes its place for a file that has none of these e_flags. */
	const struct insn_decoder *plain_decoder;
	uint32_t mixed_flags;
};

/* NULL for an unknown @isa. No caller may assume another in its place. */
const struct arch_ops *arch_ops_find(enum ehprof_isa isa);
/* Where the code of a symbol or an entry point with this @value starts. */
uint64_t arch_ops_code_address(const struct elf_file *elf, uint64_t value);
/* NULL if there is none for the file. */
const struct insn_decoder *arch_ops_decoder(const struct elf_file *elf);
/* Readies the @size bytes of @code, read at @address, for its patterns. */
void arch_ops_order_for_patterns(const struct elf_file *elf, uint64_t address,
				 uint8_t *code, size_t size);
/* Whether a call can return to just after the EHPROF_CALL_BYTES in @code. */
bool arch_ops_ends_in_call(const struct elf_file *elf, const void *code);
bool arch_ops_is_padding(const struct arch_ops *arch, const uint8_t *code,
			 size_t size);

/* A board has no room for the decoders of CPUs whose code it never runs. */
#if defined(__arm__) || defined(__mips__)
#define DECODES_OTHERS WITH_ANALYSIS
#else
#define DECODES_OTHERS 1
#endif
#ifdef __arm__
#define DECODES_ARM 1
#else
#define DECODES_ARM DECODES_OTHERS
#endif
#ifdef __mips__
#define DECODES_MIPS 1
#else
#define DECODES_MIPS DECODES_OTHERS
#endif

#endif
