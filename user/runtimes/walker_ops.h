/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a runtime supplies if only its own tables can step over and name the frames
 * of the code that it generates. The reader does that, from a stack copy.
 */
#ifndef EHPROF_RUNTIMES_WALKER_OPS_H
#define EHPROF_RUNTIMES_WALKER_OPS_H

#include "ehprof/ioctl.h"
#include "ehprof/records.h"
#include "ehprof/regs.h"
#include "profile/profile.h"
#include "runtimes/code_ranges.h"
#include "runtimes/remote_memory.h"

#define WALKER_DATA_BYTES 2048
/* The most functions, inlined ones included, that one frame may stand for. */
#define WALK_MAX_INLINED 64

/* The runtime in one DSO. It may be copied. */
struct walker_dso {
	const struct walker_ops *ops;
	uint32_t id;
	uint16_t isa;
	uint64_t anchor; /* the file offset of any of the runtime's C++ code */
	/* Optional: code in the file that is walked like generated code. */
	struct code_ranges code;
	_Alignas(uint64_t)
		uint8_t data[WALKER_DATA_BYTES]; /* the runtime's own */
};

/* One run of generated frames, between native ones. */
struct walk {
	const struct walker_dso *dso;
	const struct remote_memory *memory;
	uint64_t time_ns; /* of the sample, on the monotonic clock */
	/*
	 * Walks come in batches, and all samples of a batch are older than this. So what
	 * has been checked in the process since then need not be checked again.
	 */
	uint64_t batch_ns;
	pid_t tid;
	/* Of the frame in hand. Without EHPROF_REGS_CALLER, it was interrupted. */
	struct ehprof_regs regs;
	/* The frames so far, leaf first. The runtime only reads these. */
	uint64_t *frames;
	uint32_t nr_frames;
	/*
	 * A walker may set this to have the walk done again at that time, when it will know
	 * more. The first result stands if the process has gone by then.
	 */
	uint64_t again_ns;

	/* Private. */
	const struct ehprof_stack_copy *copy;
	const struct ehprof_mapping *mappings;
	size_t nr_mappings;
	uint32_t twin_id;
	struct walked_names *names;
	uint64_t missing_address;
};

/* Loads 8 bytes of the stack as it was at the sample, or says why the walk stops. */
enum ehprof_stop_reason walk_read_stack(struct walk *walk, uint64_t address,
					uint64_t *value);
/*
 * The frame word that @address had at the sample: a DSO and an offset, or itself for
 * anonymous code. It is 0 if the copy lists no such code.
 */
uint64_t walk_frame_at(const struct walk *walk, uint64_t address);
/* Whether @address is in anonymous code or in the DSO's @code. */
bool walk_is_generated(const struct walk *walk, uint64_t address);
/*
 * Each adds a frame, or returns EHPROF_STOP_TOO_DEEP. @functions are innermost first,
 * so all but the last are inlined. They are copied.
 */
enum ehprof_stop_reason
walk_add(struct walk *walk, const struct source_frame *functions, size_t count);
/* This one is named as if there were no walker: from the DSO, or from a perf map. */
enum ehprof_stop_reason walk_add_address(struct walk *walk, uint64_t address);

/*
 * To add a walker: fill this in, in a folder of its own, and list it in
 * walked/walker_list.c. All but detect() run on a thread that may block, with no lock
 * held, and one at a time for each process. They trust none of the bytes that they
 * read, and bound every loop.
 */
struct walker_ops {
	const char *mapping; /* such as "[java]" */
	const char *unknown_function; /* for a name that had to be dropped */
	/* While it is in use, samples are fetched at least this often. */
	int drain_ms;

	/*
	 * @out is zero but for its first three fields. On false, @hint may say why a runtime
	 * that is there cannot be walked.
	 */
	bool (*detect)(struct elf_file *elf, struct walker_dso *out,
		       const char **hint);
	/*
	 * Returns the state for a process that has the anchor at @anchor_address. @dso
	 * outlives it. After NULL it is tried again later, unless it has set @hint.
	 */
	void *(*open)(const struct walker_dso *dso, uint64_t anchor_address,
		      const struct remote_memory *memory, const char **hint);
	void (*close)(void *state);
	/* It counts towards the name budget, which closes a state that is too large. */
	size_t (*state_bytes)(const void *state);
	/*
	 * Adds the frames from @walk->regs on. With EHPROF_STOP_NONE the registers are
	 * those of a native caller, and only the ones that are known are valid. Any other
	 * result ends the stack. EHPROF_STOP_NONE with the pc unchanged and no frame added
	 * says that this is not the runtime's code, and leaves it to frame pointers.
	 */
	enum ehprof_stop_reason (*walk)(void *state, struct walk *walk);
};

extern const struct walker_ops hotspot_walker, v8_walker;

#endif
