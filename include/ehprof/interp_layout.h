/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How the reader tells the module where an interpreter keeps its frames, and
 * the words that a sample then carries. The module knows no language.
 */
#ifndef EHPROF_INTERP_LAYOUT_H
#define EHPROF_INTERP_LAYOUT_H

#include "ehprof/ioctl.h"

#define EHPROF_CHAIN_LOADS 3
#define EHPROF_INTERP_FINGERPRINT_FIELDS 4
#define EHPROF_MAX_INTERP_FRAMES 1000
#define EHPROF_MAX_INTERP_THREADS 2048
/* The most interpreter states in which one thread can have frames at once. */
#define EHPROF_MAX_INTERP_NESTING 4

/*
 * A chain of loads from a base: each adds its offset to the value so far. All
 * but the last load a pointer, and so does that unless its field says otherwise.
 * With no loads, the value is the base. Any beyond the third are ignored.
 */
struct ehprof_load_chain {
	__u32 nr_loads;
	__s32 offset[EHPROF_CHAIN_LOADS];
};

/* It ends at a null pointer, or at once if @next has no loads. */
struct ehprof_list {
	struct ehprof_load_chain first; /* from the list's owner */
	struct ehprof_load_chain next; /* from a member */
};

/* The root is @root bytes past the thread pointer, not past the anchor. */
#define EHPROF_INTERP_THREAD_LOCAL 0x1
/* A frame whose flags are @boundary_flags has no code or position. */
#define EHPROF_INTERP_BOUNDARIES 0x2

/*
 * A root owns interpreter states, a state owns threads, and a thread owns
 * frames.
 */
struct ehprof_interp_layout {
	__u32 id; /* of the DSO that holds the interpreter */
	__u16 isa;
	__u8 flags;
	__u8 boundary_flags;
	__u64 anchor; /* the file offset of any code of the interpreter's */
	__s64 root;

	struct ehprof_list states, threads;
	/*
	 * A thread is the sampled one if its key lies at the thread pointer or
	 * up to @key_slack bytes below, as a pthread_t does. Without loads, any
	 * thread is. With one state, the first such thread that has frames is
	 * followed. With more, all are, and their frames are merged.
	 */
	struct ehprof_load_chain key;
	__u16 key_slack;
	__u8 entry_mask, entry_flags; /* see @calls */

	/* Added to each @frames.next, for frames that lie in an array. */
	__s32 frame_stride;
	struct ehprof_list frames;
	struct ehprof_load_chain frames_end; /* from the thread; optional */

	/* From a frame: a pointer, 4 bytes and 1 byte. Without loads, each is 0. */
	struct ehprof_load_chain code, position, frame_flags;
	/* From the code, 4 bytes each: what tells it from later code at its address. */
	struct ehprof_load_chain
		fingerprint_fields[EHPROF_INTERP_FINGERPRINT_FIELDS];

	/*
	 * What merging needs. A call of the interpreter's loop runs frames up to
	 * one whose flags, under @entry_mask, are @entry_flags. A thread may own a
	 * list of these calls, innermost first, whose members lie on the native
	 * stack. That then tells whose thread it is, in place of the key.
	 * Without it, boundary frames are taken to lie on the native stack.
	 */
	struct ehprof_list calls;
};

/*
 * A sample's words for an interpreter are one header, then two for each frame,
 * innermost first. A fingerprint of 0 means that a field could not be read.
 */
#define EHPROF_MAX_INTERP_WORDS (1 + 2 * EHPROF_MAX_INTERP_FRAMES)
#define EHPROF_INTERP_HEADER(id, reason) ((__u64)(reason) << 32 | (id))
#define EHPROF_INTERP_ID(header) ((__u32)(header))
#define EHPROF_INTERP_STOP_REASON(header) \
	((__u32)((header) >> 32)) /* ehprof_stop_reason */
#define EHPROF_INTERP_CODE(first) ((first) & ((1ULL << 56) - 1))
#define EHPROF_INTERP_FRAME_FLAGS(first) ((__u8)((first) >> 56))
#define EHPROF_INTERP_POSITION(second) ((__u32)(second))
#define EHPROF_INTERP_FINGERPRINT(second) ((__u32)((second) >> 32))

static inline int
ehprof_interp_is_entry(const struct ehprof_interp_layout *layout, __u8 flags)
{
	return (flags & layout->entry_mask) == layout->entry_flags;
}

/* Starts at 0 and takes each field in order. A result of 0 then becomes 1. */
static inline __u32 ehprof_fingerprint(__u32 so_far, __u32 field)
{
	return ((so_far << 15 | so_far >> 17) ^ field) * 0x9e3779b1U;
}

/* Fails with EEXIST if the DSO has a description already. */
#define EHPROF_IOC_ATTACH_INTERP \
	_IOW(EHPROF_IOC_MAGIC, 12, struct ehprof_interp_layout)

#endif
