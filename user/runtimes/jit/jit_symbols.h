/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of one process's JIT code over time, and the formats that give them. */
#ifndef EHPROF_RUNTIMES_JIT_JIT_SYMBOLS_H
#define EHPROF_RUNTIMES_JIT_JIT_SYMBOLS_H

#include "runtimes/name_budget.h"
#include "util/buf.h"

#define JIT_MAX_NAME 1024

/* One line or record of a file. With no name, it only ends older code. */
struct jit_entry {
	uint64_t start, size;
	const char *name;
	size_t length;
};

/* When an entry took effect, on the monotonic clock. */
struct jit_time {
	uint64_t earliest_ns, latest_ns;
	/* The runtime stated it. Otherwise the code may be much older. */
	bool is_stated;
};

enum jit_prologue {
	JIT_PROLOGUE_UNREAD,
	JIT_PROLOGUE_SETS_FP,
	JIT_PROLOGUE_OTHER
};

/* What was at an address at one time. */
struct jit_code {
	struct buf name; /* empty if unknown */
	uint64_t start, size;
	enum jit_prologue prologue;
	uint64_t same_until_ns;
};

/* Any thread may call these. */
struct jit_symbols;

struct jit_symbols *jit_symbols_new(uid_t uid);
void jit_symbols_free(struct jit_symbols *names);
/* To be used under the budget's lock. */
struct name_holder *jit_symbols_holder(struct jit_symbols *names);

/* Replaces all code that overlaps the entry. */
void jit_symbols_add(struct jit_symbols *names, const struct jit_entry *entry,
		     const struct jit_time *time);
/*
 * Adds an entry that is older than all so far, which had appeared by @time.
 * Returns false if there is no room.
 */
bool jit_symbols_add_older(struct jit_symbols *names,
			   const struct jit_entry *entry,
			   const struct jit_time *time);
/* Nothing is known after @time_ns, as a file has unread entries. */
void jit_symbols_set_horizon(struct jit_symbols *names, uint64_t time_ns);

/* For a @time_ns, the code that is there now as far as is known. */
#define JIT_NEWEST UINT64_MAX
/* Returns whether the code has a name. The caller frees @code->name. */
bool jit_symbols_find(struct jit_symbols *names, uint64_t address,
		      uint64_t time_ns, struct jit_code *code);
/* Whether the newest code at @address has no name, or an unread prologue. */
bool jit_symbols_needs_prologue(struct jit_symbols *names, uint64_t address);
void jit_symbols_set_prologue(struct jit_symbols *names, uint64_t address,
			      enum jit_prologue prologue);

/* Where a parser is in its file. All zero is the start. */
struct jit_position {
	uint64_t offset;
	uint64_t older_bytes; /* of a perf map: this much of its start is unread */
	bool in_long_line, broken;
	bool counts_cycles; /* a jitdump's timestamps are not the clock's */
	uint64_t nr_entries; /* parsed so far, valid or not */

	/* When the entries appeared, and the one that ends at @end_offset. */
	struct jit_time time, last_time;
	uint64_t end_offset;
};

/* A parser needs this many bytes at once, unless the file ends sooner. */
#define JIT_BLOCK_BYTES (64 << 10)

/*
 * Each is given the bytes at the offset, and moves it past the whole entries
 * among them. That may be beyond the bytes, and beyond the file's end.
 */
void perf_map_parse(struct jit_symbols *names, struct jit_position *position,
		    const char *bytes, size_t size);
void jitdump_parse(struct jit_symbols *names, struct jit_position *position,
		   const char *bytes, size_t size);
/*
 * Is given the bytes that end at @older_bytes, and moves that back over their
 * whole lines. Returns false if it stopped for lack of room.
 */
bool perf_map_parse_older(struct jit_symbols *names,
			  struct jit_position *position, const char *bytes,
			  size_t size);

#endif
