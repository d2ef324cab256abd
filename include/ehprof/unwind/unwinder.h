/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stack walker, as the module and the reader both call it. It allocates
 * nothing, never recurses and trusts none of the bytes that it reads.
 */
#ifndef EHPROF_UNWIND_UNWINDER_H
#define EHPROF_UNWIND_UNWINDER_H

#include "ehprof/unwind/platform.h"

/* The values of both enums are part of the device's ABI. */
enum ehprof_isa {
	EHPROF_ISA_NONE,
	EHPROF_ISA_X86_64,
	EHPROF_ISA_X86_32,
	EHPROF_ISA_ARM64,
	EHPROF_ISA_ARM,
	EHPROF_NR_ISAS
};

/* How a walk ended. */
enum ehprof_stop_reason {
	EHPROF_STOP_NONE, /* it has not: a step or a callback succeeded */
	EHPROF_STOP_OUTERMOST,
	EHPROF_STOP_NO_USER_STACK, /* a kernel thread, an exec or an exit */
	EHPROF_STOP_NOT_LOADED, /* spills */
	EHPROF_STOP_LOCK_BUSY, /* spills */
	EHPROF_STOP_BUDGET, /* spills */
	EHPROF_STOP_NO_INFO,
	EHPROF_STOP_BAD_INFO,
	EHPROF_STOP_NO_MAPPING,
	EHPROF_STOP_UNREADABLE, /* an absent page, or not ordinary memory */
	EHPROF_STOP_NO_REGISTER,
	EHPROF_STOP_NO_PROGRESS,
	EHPROF_STOP_TOO_DEEP,
	EHPROF_STOP_DSO_LIMIT,
	EHPROF_STOP_COPY_SHORT, /* the spill's copy of the stack ran out */
	EHPROF_STOP_NO_FILE, /* the reader could not read the object */
	EHPROF_STOP_NOT_A_CALL, /* a return address that follows no call */
	EHPROF_STOP_NO_FRAME_POINTER, /* in generated code */
	/* These two reached the outermost frame. The reader marks the place. */
	EHPROF_STOP_POSSIBLE_GAP, /* a step may have skipped callers */
	EHPROF_STOP_NO_INTERP_FRAMES, /* an interpreter's frames are missing */
	EHPROF_STOP_NO_ROOM, /* the reader had no memory for the stack */
	EHPROF_NR_STOP_REASONS
};

/*
 * The frame word of JIT code is its address, with these flags. Each says that
 * the step to the caller holds only if the reader knows more about that code.
 */
/* Callers were skipped, unless the code sets the frame pointer. */
#define EHPROF_FRAME_MAY_SKIP (1ULL << 62)
/* The caller is wrong, unless the code is an interpreter's trampoline. */
#define EHPROF_FRAME_GUESSED (1ULL << 61)
#define EHPROF_FRAME_ADDRESS(frame) ((frame) & (EHPROF_FRAME_GUESSED - 1))

#define EHPROF_NR_REGS 32

/* @pc is a return address, so the rule to use is that of @pc - 1. */
#define EHPROF_REGS_CALLER 0x1
/* 32-bit ARM: the processor is in Thumb state. */
#define EHPROF_REGS_THUMB 0x2

/* One frame's registers. A spill carries them verbatim. */
struct ehprof_regs {
	u64 pc;
	u64 reg[EHPROF_NR_REGS]; /* by DWARF number */
	u64 pointer_mask; /* arm64: the bits that hold a signature */
	u32 valid; /* a bit for each of @reg */
	u16 isa;
	u16 flags;
};

/* One executable mapping. */
struct ehprof_exec_mapping {
	u64 start, end;
	/*
	 * An address plus @bias is its frame word, which is both what the walk
	 * writes out and the key of the rule cache.
	 */
	u64 bias;
	void *object; /* the host's; NULL for generated code, whose bias is 0 */
};

/* A range of ordinary memory. An address plus @bias suits ehprof_load(). */
struct ehprof_memory_range {
	u64 start, end;
	unsigned long bias;
};

/* Names the FDE that holds from @start up to the next entry, at most. */
struct ehprof_index_entry {
	s32 start; /* of the FDE's code, relative to the table's range */
	u32 fde; /* offset into the table's bytes */
};

/*
 * Unwind data for one range of an object: .eh_frame records and an index,
 * sorted by start. The index places each FDE, so records can be moved freely.
 */
struct ehprof_table {
	u64 first_frame; /* the frame word of the range's start */
	const struct ehprof_index_entry *index;
	const u8 *bytes;
	u32 nr_entries;
	u32 size;
};

struct ehprof_unwinder;

/* Each returns EHPROF_STOP_NONE and fills in its result, or ends the walk. */
struct ehprof_unwinder_ops {
	enum ehprof_stop_reason (*find_code)(struct ehprof_unwinder *walk,
					     u64 address,
					     struct ehprof_exec_mapping *code);
	/* Called only when the rule cache misses. */
	enum ehprof_stop_reason (*find_table)(struct ehprof_unwinder *walk,
					      void *object, u64 frame,
					      struct ehprof_table *table);
	enum ehprof_stop_reason (*find_window)(
		struct ehprof_unwinder *walk, u64 address,
		struct ehprof_memory_range *window);
	/* Optional: a second try at aligned bytes that ehprof_load() failed on. */
	bool (*read_absent)(unsigned long address, void *out, size_t size);
};

/* ehprof_cache_size() bytes, all zero when empty. One walk uses it at a time. */
struct ehprof_cache;
size_t ehprof_cache_size(void);

/* ehprof_scratch_size() bytes, which keep big state off the interrupt stack. */
struct ehprof_scratch;
size_t ehprof_scratch_size(void);

struct ehprof_unwinder {
	/* Set by the host. */
	const struct ehprof_unwinder_ops *ops;
	struct ehprof_cache *cache;
	struct ehprof_scratch *scratch;
	u64 *frames;
	u32 max_frames;

	/* Set by the host, and advanced by the walk. */
	u32 nr_frames;
	s32 budget; /* steps; the callbacks charge their own work to it */
	struct ehprof_regs regs;

	/* Only ever added to. */
	u64 cache_misses;
};

/*
 * Appends frame words, leaf first; a caller's lies inside its call instruction.
 *
 * After NOT_LOADED, LOCK_BUSY or BUDGET, a second walk can go on from @regs and
 * @nr_frames: @regs is a frame that has not been written out, with every
 * register that can be known there. After any other end, the last frame written
 * is the one that could not be left; a pc in no mapping is written only if it
 * is the leaf.
 */
enum ehprof_stop_reason ehprof_unwind(struct ehprof_unwinder *walk);

/* The DWARF number of the stack pointer. */
static inline unsigned int ehprof_sp_reg(enum ehprof_isa isa)
{
	switch (isa) {
	case EHPROF_ISA_X86_64:
		return 7;
	case EHPROF_ISA_X86_32:
		return 4;
	case EHPROF_ISA_ARM64:
		return 31;
	default:
		return 13;
	}
}

#endif
