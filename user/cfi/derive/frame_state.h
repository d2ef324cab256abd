/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What is known of a function's frame before one instruction. Every offset
 * counts from the CFA, which is the caller's stack pointer.
 */
#ifndef EHPROF_CFI_DERIVE_FRAME_STATE_H
#define EHPROF_CFI_DERIVE_FRAME_STATE_H

#include "arch/insn.h"
#include "cfi/cfi_writer.h"
#include "util/hash_index.h"
#include "util/map.h"
#include "util/vec.h"

#define NOWHERE INT32_MIN
#define CALLER_SP_NOT_SAVED 0

/* The registers that may point into the frame. */
enum {
	BASE_SP,
	BASE_FP,
	BASE_FP2,
	BASE_OTHER,
	NR_BASES
};

#define FRAME_OUTERMOST 0x1
#define FRAME_LINK_DEAD 0x2 /* the link register holds what a call left */
#define FRAME_CLONED 0x4 /* this may be a new thread, on its own stack */

/* It has no holes, so frames compare and hash as words. */
struct frame {
	int32_t base[NR_BASES];
	int32_t slot[MAX_PRESERVED]; /* where the caller's values are saved */
	int32_t caller_sp; /* likewise, in a realigned frame; else NOWHERE */
	uint32_t intact; /* the registers that still hold them */
	uint8_t other_reg; /* that of BASE_OTHER */
	uint8_t copy_reg,
		copy_of; /* one holds the caller's value of the other */
	uint8_t flags;
};

#define NR_COPIES 16

/* What is known along one straight run of instructions. */
struct constants {
	uint32_t known;
	uint32_t value[EHPROF_NR_REGS];
	/* The last register to be loaded from a known address. */
	uint8_t loaded_reg;
	uint32_t loaded_from;
	/* A bit for each register that holds the caller's value of another. */
	uint16_t copies;
	uint8_t copy_of[NR_COPIES];
};

struct frame frame_at_entry(const struct insn_decoder *arch);
/* Likewise, if the return address arrives in @link. */
struct frame frame_with_link(const struct insn_decoder *arch, uint8_t link);
/* One that gives no rule. Only FRAME_OUTERMOST makes sense in @flags. */
struct frame frame_unknown(uint8_t flags);

/* Runs @insn, and any function that it calls. False if @frame surely stays. */
bool frame_step(const struct insn_decoder *arch, struct frame *frame,
		struct constants *constants, const struct insn *insn);
bool frame_equal(const struct frame *frame, const struct frame *other);
uint32_t frame_hash(const struct frame *frame);
/* Keeps only what also holds in @other. */
void frame_merge(struct frame *frame, const struct frame *other);
/* Whether both can be true of one instruction of one function. */
bool frame_agrees(const struct frame *frame, const struct frame *other);

bool frame_has_cfa(const struct frame *frame);
bool frame_has_return_address(const struct insn_decoder *arch,
			      const struct frame *frame);
bool frame_returns_through(const struct insn_decoder *arch,
			   const struct frame *frame, uint8_t reg);
/* As at an entry or a tail call: nothing is left to take down. */
bool frame_is_empty(const struct insn_decoder *arch, const struct frame *frame);
/* Whether the caller has all its registers back. */
bool frame_is_restored(const struct insn_decoder *arch,
		       const struct frame *frame);
/* The preserved registers that have a slot. */
uint32_t frame_saved(const struct insn_decoder *arch,
		     const struct frame *frame);
/* The registers whose value in the caller is nowhere. */
uint32_t frame_lost(const struct insn_decoder *arch, const struct frame *frame);
/* The offset that @reg holds, or NOWHERE. */
int32_t frame_pointer(const struct insn_decoder *arch,
		      const struct frame *frame, uint8_t reg);

/* On x86: whether the frame pointer points at its own saved value. */
static inline bool frame_has_record(const struct frame *frame)
{
	return frame->base[BASE_FP] != NOWHERE &&
	       frame->base[BASE_FP] == frame->slot[1];
}

void frame_to_row(const struct insn_decoder *arch, const struct frame *frame,
		  struct row *row);
/* Forgets what is often true of one path alone. */
void frame_drop_extras(const struct insn_decoder *arch, struct frame *frame);
/* Forgets what the row does not show, except ARM's frame pointers. */
void frame_simplify(const struct insn_decoder *arch, struct frame *frame);

/* Completes the step of a Thumb @insn, which has made @frame of @before. */
void frame_follow_copies(const struct insn_decoder *arch, struct frame *frame,
			 const struct frame *before,
			 struct constants *constants, const struct insn *insn);

/* These two are for frames that GCC has realigned: see frame_realigned.c. */
/* Completes the step of @insn, which has made @frame of @before. */
void realigned_frame_step(const struct insn_decoder *arch, struct frame *frame,
			  const struct frame *before, const struct insn *insn);
/* Counts from the true CFA again, unless the frame has saved that. */
void realigned_frame_simplify(const struct insn_decoder *arch,
			      struct frame *frame);

/* Distinct frames, by a number that counts from 1. All zero is empty. */
struct frame_set {
	VEC(struct frame) frames; /* the first gives no rule */
	struct hash_index numbers;
};

/* Pointers to its frames go stale. Returns 0 if @limit would be passed. */
size_t frame_set_add(struct frame_set *set, const struct frame *frame,
		     size_t limit);
void frame_set_free(struct frame_set *set);

#endif
