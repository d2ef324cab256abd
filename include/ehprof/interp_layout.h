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
/* Each chain from a frame or from code must start within this many bytes. */
#define EHPROF_OBJECT_BYTES 256

/*
 * A chain of loads from a base. Each adds its offset to the value so far, rounds
 * that down to a whole word, which drops a pointer's tag, and loads the word. The
 * last value is then shifted right and masked. So a chain with no loads gives its
 * base, or 0 if it has no mask either. Any loads beyond the third are ignored.
 */
struct ehprof_load_chain {
	__u16 nr_loads, shift;
	__s32 offset[EHPROF_CHAIN_LOADS];
	__u64 mask;
};

/* It ends at a null pointer. */
struct ehprof_list {
	struct ehprof_load_chain first; /* from the list's owner */
	struct ehprof_load_chain next; /* from a member */
};

/* @base + @index * @scale + @addend, or 0 if @base is. The index has 32 bits and a sign. */
struct ehprof_array_place {
	struct ehprof_load_chain base, index;
	__s32 scale, addend;
};

/* What a sample records of an object. A field that cannot be read is 0. */
struct ehprof_entry_layout {
	struct ehprof_load_chain code, position; /* a pointer, and 32 bits */
	/* From the code: what tells it from later code at its address. */
	struct ehprof_load_chain
		fingerprint_fields[EHPROF_INTERP_FINGERPRINT_FIELDS];
};

/* A frame can give an entry of each of the first kinds. The last is a state's. */
#define EHPROF_INTERP_FRAME_KINDS 2
#define EHPROF_INTERP_STATE_KIND EHPROF_INTERP_FRAME_KINDS

/*
 * For an interpreter that lists its states nowhere. They are looked for in the
 * native frames of its loop: in the @frame_bytes after the stack pointer, and after
 * each word of the stack that points into the loop. A word there is a running
 * state if it has this tag and its first call lies further up the stack.
 */
struct ehprof_state_search {
	__u32 loop_bytes; /* from the anchor on; 0 if there is no search */
	__u16 frame_bytes;
	/* How far beyond a state's last call another's loop can lie; 0 if states never nest. */
	__u16 outer_bytes;
	struct ehprof_load_chain tag;
	__u64 tag_value;
};

/*
 * A root owns interpreter states, a state owns threads, and a thread owns
 * frames. A state that a search has found gives an entry, and every thread of
 * it is followed.
 */
struct ehprof_interp_layout {
	__u32 id; /* of the DSO that holds the interpreter */
	__u16 isa, reserved;
	__u64 anchor; /* the file offset of any code of the interpreter's */
	__s64 root; /* from the anchor */
	struct ehprof_state_search search;

	struct ehprof_list states, threads;
	/*
	 * A thread is the sampled one if its key lies @key_distance bytes below the
	 * thread pointer or up to @key_slack more, as a pthread_t does. Without loads,
	 * any thread is. With one state, the first such thread that has frames is
	 * followed. With more, all are. Each then starts with an entry of the state's
	 * kind for each of its calls, or for a null pointer if it has none. Only the
	 * first has the flags 1.
	 */
	struct ehprof_load_chain key;
	__u32 key_distance, key_slack;

	/* From the thread. The frames stop at a null pointer, or just before the end. */
	struct ehprof_array_place first_frame, frames_end;
	/* From a frame. Flags above 255 count as 255. With no loads, the type is the flags. */
	struct ehprof_load_chain next_frame, frame_flags, frame_type;
	__s64 frame_stride; /* added to each @next_frame, for frames in an array */
	/* A frame gives each kind of entry that has the bit for its type, modulo 32. */
	__u32 types[EHPROF_INTERP_FRAME_KINDS];
	struct ehprof_entry_layout kinds[EHPROF_INTERP_STATE_KIND + 1];

	/*
	 * A thread, or a state that is searched for, may own a list of calls,
	 * innermost first, whose members lie on the native stack. Among several
	 * states, that tells whose it is in place of the key.
	 */
	struct ehprof_list calls;
};

/*
 * A sample's words for an interpreter are one header, then two for each entry,
 * innermost first. An entry with no code has a fingerprint of 0.
 */
#define EHPROF_MAX_INTERP_WORDS (1 + 2 * EHPROF_MAX_INTERP_FRAMES)
#define EHPROF_INTERP_HEADER(id, reason) ((__u64)(reason) << 32 | (id))
#define EHPROF_INTERP_ID(header) ((__u32)(header))
#define EHPROF_INTERP_STOP_REASON(header) \
	((__u32)((header) >> 32)) /* ehprof_stop_reason */
#define EHPROF_INTERP_KIND(first) ((unsigned int)(first) % 4)
#define EHPROF_INTERP_CODE(first) ((first) & ((1ULL << 56) - 4))
#define EHPROF_INTERP_FRAME_FLAGS(first) ((__u8)((first) >> 56))
#define EHPROF_INTERP_POSITION(second) ((__u32)(second))
#define EHPROF_INTERP_FINGERPRINT(second) ((__u32)((second) >> 32))

/* Of the four fields. It is never 0. */
static __always_inline __u32 ehprof_fingerprint(__u64 a, __u64 b, __u64 c,
						__u64 d)
{
	const __u64 odd = 0x9e3779b97f4a7c15ULL;

	return (__u32)((((a * odd + b) * odd + c) * odd + d) * odd >> 32) | 1;
}

/* Fails with EEXIST if the DSO has a description already. */
#define EHPROF_IOC_ATTACH_INTERP \
	_IOW(EHPROF_IOC_MAGIC, 12, struct ehprof_interp_layout)

#endif
