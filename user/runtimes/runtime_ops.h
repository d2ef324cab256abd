/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an interpreted language supplies, in a file of its own. */
#ifndef EHPROF_RUNTIMES_RUNTIME_OPS_H
#define EHPROF_RUNTIMES_RUNTIME_OPS_H

#include "ehprof/interp_layout.h"
#include "cfi/unwind_tables.h"
#include "util/buf.h"

#define MAX_CODE_RANGES 8

/* Some of an object's code, by file offsets. */
struct code_ranges {
	struct {
		uint64_t start, end;
	} parts[MAX_CODE_RANGES];
	size_t nr_parts;
};

void code_ranges_add(struct code_ranges *ranges, struct elf_file *obj,
		     uint64_t address, uint64_t size);
/* For an interpreter whose loop cannot be told from the rest of its file. */
void code_ranges_add_whole_file(struct code_ranges *ranges);
bool code_ranges_holds(const struct code_ranges *ranges, uint64_t file_offset);

/* The interpreter in one object. It may be copied. */
struct interpreter {
	const struct runtime_ops
		*language; /* NULL if its frames cannot be read */
	const void *layout; /* the language's own, and static */
	struct ehprof_interp_layout script;
	/*
	 * What is on the stack while a script runs. With a language, it is just
	 * the function that runs frames, in its hot and cold parts.
	 */
	struct code_ranges loop;
};

/* One function. Its text is untrusted. */
struct interp_code {
	struct buf name, file;
	struct buf lines; /* in the language's own encoding */
	uint32_t start_line;
	bool hidden; /* a helper that the language itself never shows */
};

/* Whether each function that makes a call has set the frame pointer. */
enum engine_frames {
	ENGINE_SOMETIMES_FRAMED,
	ENGINE_ALWAYS_FRAMED,
	ENGINE_FRAMED_BY_JVM_OPTION
};

struct runtime_ops {
	const char *symbol, *file;
	enum engine_frames frames;
	const char *hint, *gap_hint;
	const char *mapping, *unknown_function;
	/*
	 * Fills in @out but for the language and the id. On false, @hint may
	 * say why an interpreter that is there cannot be followed, and @out then
	 * has only its loop.
	 */
	bool (*detect)(struct elf_file *obj, struct unwind_tables *tables,
		       struct interpreter *out, const char **hint);
	/* @memory is /proc/PID/mem. The caller checks the fingerprint. */
	bool (*read_code)(const struct interpreter *interpreter, int memory,
			  uint64_t address, struct interp_code *code);
	/* 0 if unknown. */
	uint32_t (*line_at)(const struct interpreter *interpreter,
			    const struct interp_code *code, uint64_t address,
			    uint32_t position);
};

extern const struct runtime_ops python_runtime;

bool remote_memory_read(int memory, uint64_t address, void *out, size_t size);
/* A little-endian number of @size bytes. */
bool remote_memory_number(int memory, uint64_t address, size_t size,
			  uint64_t *value);

#endif
