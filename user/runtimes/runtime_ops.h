/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each language runtime supplies. */
#ifndef EHPROF_RUNTIMES_RUNTIME_OPS_H
#define EHPROF_RUNTIMES_RUNTIME_OPS_H

#include <sys/types.h>

#include "cfi/unwind_tables.h"
#include "ehprof/interp_layout.h"
#include "profile/profile.h"
#include "runtimes/code_ranges.h"
#include "runtimes/remote_memory.h"
#include "util/buf.h"
#include "util/vec.h"

#define MAX_ENTRY_POINTS 7

/* The user half of a sample, as the backend gave it. */
struct runtime_stack {
	pid_t pid, parent_pid;
	uint32_t exec_id;
	const uint64_t *user, *interp;
	size_t nr_user, nr_interp;
	uid_t uid; /* these two are what the task opened files by */
	gid_t gid;
	uint64_t time_ns; /* of the sample, on the monotonic clock */

	/* runtimes_expand() changes this if it finds that frames are missing. */
	enum ehprof_stop_reason stop_reason;
	/* It lowers this if JIT code in the stack gets another name after @time_ns. */
	uint64_t same_until_ns;
};

/* A marker can follow each user frame. */
#define RUNTIME_MAX_LOCATIONS(stack) \
	(2 * (stack)->nr_user + (stack)->nr_interp + 1)

/* The interpreter in one DSO. It may be copied. */
struct interpreter {
	const struct runtime_ops *runtime; /* NULL if its frames cannot be read */
	/* These are the runtime's own. */
	unsigned int version;
	_Alignas(uint16_t) uint8_t offsets[56];
	uint8_t word; /* the size of a pointer */
	struct ehprof_interp_layout layout;
	/*
	 * What is on the stack while the interpreter runs. With a @runtime, it is just
	 * the function that runs frames, in its hot and cold parts.
	 */
	struct code_ranges loop;
	/* Optional: what enters a coroutine that has a state of its own. */
	struct code_ranges resume;
};

/* One interpreted function. Its text is untrusted. */
struct interp_code {
	struct buf name, file;
	struct buf lines; /* in the runtime's own encoding */
	uint32_t start_line;
	bool hidden; /* a helper that the language itself never shows */
};

/* Code as samples name it. The fingerprint tells it from later code at its address. */
struct code_key {
	uint64_t address;
	uint32_t fingerprint;
	uint32_t dso : 30, kind : 2;
};

/* One entry of a sample: see ehprof/interp_layout.h. */
struct interp_entry {
	struct code_key key;
	const struct interp_code *code; /* NULL if it could not be read */
	uint32_t position;
	uint8_t flags;
	bool ends_call; /* it is the outermost that a call of the loop runs */
};

struct interp_stack {
	const struct interpreter *interpreter;
	struct interp_entry *entries; /* innermost first */
	size_t count;
	bool is_complete, native_is_complete;
	/* The native stack's calls of the loop, in groups that each resume ends. */
	VEC(size_t) calls;
};

/* The innermost frame may have been pushed for a call of the loop that is yet to come. */
static inline void interp_stack_allow_unstarted_call(struct interp_stack *stack)
{
	struct interp_entry *first = stack->entries;
	size_t nr_runs = 0, nr_calls = stack->calls.items[0];

	for (size_t i = 0; i < stack->count; i++)
		nr_runs += stack->entries[i].ends_call;
	if (!stack->native_is_complete || !nr_calls || nr_runs != nr_calls + 1)
		return;
	first += first->key.kind == EHPROF_INTERP_STATE_KIND &&
		 !first->ends_call;
	first->ends_call = false;
}

/* Whether each function that makes a call has set the frame pointer. */
enum jit_frames {
	JIT_SOMETIMES_FRAMED,
	JIT_ALWAYS_FRAMED,
	JIT_FRAMED_BY_JVM_OPTION
};

/*
 * To add a runtime: fill in those of the three groups below that apply, and add it
 * to the list in runtime_list.c. One with functions gets a folder of its own. It
 * reads a process only through struct remote_memory, trusts none of its bytes, and
 * makes an instruction set that it has no offsets for fail with a hint.
 */
struct runtime_ops {
	/* An interpreter whose frames can be read. */
	const char *mapping, *unknown_function;
	/*
	 * Fills in @out but for the runtime, the word, the id and the instruction set. On false, @hint may say why an
	 * interpreter that is there cannot be followed, and @out then has only its loop.
	 */
	bool (*detect)(struct elf_file *elf, struct unwind_tables *tables,
		       struct interpreter *out, const char **hint);
	/* The caller checks the fingerprint. */
	bool (*read_code)(const struct interpreter *interpreter,
			  const struct remote_memory *memory,
			  const struct code_key *key, struct interp_code *code);
	/*
	 * Sets each entry's @ends_call, and may reorder or drop entries. Returns false
	 * if there is no telling which belong to which call.
	 */
	bool (*arrange)(struct interp_stack *stack);
	/*
	 * @out starts as the entry's function with no line, or as an unknown function.
	 * Returns false if the entry is no frame that the language would show.
	 */
	bool (*describe)(const struct interp_stack *stack, size_t index,
			 struct source_frame *out);

	/* A JIT compiler, which names its code in a perf map or a jitdump. */
	const char *jit_symbol,
		*jit_file; /* either tells it; the file is optional */
	enum jit_frames frames;
	const char *flag_hint; /* for code with no name */
	const char *gap_hint; /* for code with no frame pointer; may be NULL */

	/* An interpreter whose frames cannot be read, and so are marked as missing. */
	const char *c_only_hint;
	const char *entry_points[MAX_ENTRY_POINTS];
	/* If a file's name starts so, all of it is the loop, which has no symbol. */
	const char *loop_file;
	/* A program of this name, and a version, counts whatever it exports. */
	const char *programs[2];
};

extern const struct runtime_ops python_runtime, lua_runtime, ruby_runtime,
	php_runtime, perl_runtime;

#endif
