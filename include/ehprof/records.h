/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rings behind /dev/ehprof and the records in them.
 *
 * Ring N is mapped at N * EHPROF_RING_STRIDE: one page that starts with struct
 * ehprof_ring_header, then the data. Ring 0 carries what the module's worker
 * reports; each CPU gets the next ring when it is first sampled.
 */
#ifndef EHPROF_RECORDS_H
#define EHPROF_RECORDS_H

#include <linux/types.h>

#define EHPROF_RING_STRIDE (1ULL << 25)
#define EHPROF_REPORT_RING_BYTES (1U << 17) /* of ring 0 */

#define EHPROF_JIT_CHOICES 512
/* Plus 1 if the process's JIT code is to end in a stack copy; alone, if it is not. */
#define EHPROF_JIT_CHOICE(sample) (((sample)->pid + (sample)->exec_id) << 2 | 2)

/* Positions count bytes and wrap at 2^32. */
struct ehprof_ring_header {
	__u32 head; /* the module stores it with release ordering */
	__u32 cpu;
	__u32 nr_rings; /* in ring 0 only */
	__u32 reserved[29];
	__u32 tail; /* the reader stores it with release ordering */
	/* In ring 0 only. The reader may set these at any time. */
	__u32 chooses_jit; /* it walks the JIT code of some runtimes itself */
	__u32 jit_choices[EHPROF_JIT_CHOICES]; /* by pid, modulo their number */
};

enum ehprof_record_type {
	EHPROF_RECORD_PAD, /* fills the ring's end, since no record wraps */
	EHPROF_RECORD_SAMPLE,
	EHPROF_RECORD_MAPPINGS,
	EHPROF_RECORD_DSO,
};

/* A reader skips the types that it does not know. */
struct ehprof_record {
	__u32 size; /* with this header; a multiple of 8 */
	__u16 type;
	__u16 flags;
};

/* A user frame is an address, or with the top bit a DSO and an offset. */
#define EHPROF_FRAME_IN_DSO (1ULL << 63)
#define EHPROF_FRAME_OFFSET_BITS 40
#define EHPROF_MAX_DSO_ID ((1U << 23) - 1)
#define EHPROF_FRAME(id, offset)                                         \
	(EHPROF_FRAME_IN_DSO | (__u64)(id) << EHPROF_FRAME_OFFSET_BITS | \
	 (offset))
#define EHPROF_FRAME_ID(frame) \
	((__u32)((frame) >> EHPROF_FRAME_OFFSET_BITS) & EHPROF_MAX_DSO_ID)
#define EHPROF_FRAME_OFFSET(frame) \
	((frame) & ((1ULL << EHPROF_FRAME_OFFSET_BITS) - 1))

#define EHPROF_SAMPLE_STACK_COPY 0x1
#define EHPROF_SAMPLE_KERNEL_THREAD 0x2
#define EHPROF_SAMPLE_IO_WAIT 0x4
/* The thread is dying. In the place of kernel frames is struct ehprof_crash. */
#define EHPROF_SAMPLE_CRASH 0x8
/* The thread releases a lock, whose address is in the place of kernel frames. */
#define EHPROF_SAMPLE_UNLOCK 0x10

/* Stands last among the kernel frames if the unwinder stopped early. */
#define EHPROF_KERNEL_GAP 0

/*
 * Followed by 64-bit words: kernel frames, user frames (both leaf first), and
 * an interpreter's. With EHPROF_SAMPLE_STACK_COPY, struct ehprof_stack_copy
 * comes next.
 */
struct ehprof_sample {
	struct ehprof_record record;
	__u64 weight; /* nanoseconds, or events */
	__u64 time_ns; /* on the monotonic clock */
	/*
	 * If not 0, the thread had been waiting for this long at @time_ns. A short
	 * wait can stand for several, and then has more @weight than this.
	 */
	__u64 wait_ns;

	/*
	 * These three need EHPROF_CONFIG_DESCRIBE_TASKS, and are 0 if unknown.
	 * Tasks that have one @cgroup_set at one time are in the same groups,
	 * but the number can be used again once those have no task left.
	 */
	__u64 cgroup_id; /* in cgroup v2, from Linux 5.5; never used again */
	__u32 cgroup_set;
	__u32 executable; /* a DSO's id */

	__u32 uid, gid; /* by which the task opens files */
	__u32 parent_pid;
	__u32 exec_id; /* changes on exec, and when a pid is reused */
	__u32 pid, tid;
	char comm[16], process_comm[16];
	__u16 nr_kernel, nr_user, nr_interp;
	__u16 stop_reason; /* enum ehprof_stop_reason */
};

struct ehprof_crash {
	__s32 signal, code; /* si_signo and si_code */
	__u64 address; /* si_addr, if the code has one */
	__u64 stack_pointer;
	__u64 skipped; /* crashes since the last record, which came too fast */
};

#define EHPROF_STACK_COPY_REGS_BYTES 280

/* Followed by its segments, then by its mappings. */
struct ehprof_stack_copy {
	__u8 regs[EHPROF_STACK_COPY_REGS_BYTES]; /* struct ehprof_regs */
	__u32 request_id; /* if not 0, a MAPPINGS record with it is on its way */
	__u16 nr_mappings;
	__u16 nr_segments;
	__u64 copy_end; /* stack below this and in no segment was unreadable */
	__u32 segment_bytes; /* of all segments, with their headers */
	/*
	 * The first segment of the stack that @copy_end is in. Any before it are
	 * of JIT code, or of an alternate signal stack.
	 */
	__u32 last_stack;
};

#define EHPROF_MAPPING_PROGRAM 0x1 /* the code that exec mapped */

/* Executable memory. An address plus @bias is its frame; 0 if in no DSO. */
struct ehprof_mapping {
	__u64 start, end, bias;
	/* It mostly differs once the same code has been unmapped and mapped. */
	__u32 instance;
	__u32 flags;
};

/* Followed by @size bytes of the stack, a multiple of 8. */
struct ehprof_segment {
	__u64 address, size;
};

/* Followed by the mappings, in order: none if the address space could not be read. */
struct ehprof_mappings {
	struct ehprof_record record;
	__u32 request_id;
	__u32 nr_mappings;
	__u64 time_ns; /* of the listing, on the monotonic clock */
	__u32 pid;
	__u32 exec_id; /* of the sample that asked, or 0 */
};

/* The module has a new DSO. A frame can name it before this arrives. */
struct ehprof_dso_notice {
	struct ehprof_record record;
	__u32 id;
	__u32 reserved;
};

#endif
