/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The table that the Go runtime, from 1.16 on, keeps for its own tracebacks. It
 * is read piecemeal, so the file must be attached during each lookup.
 */
#ifndef EHPROF_ELF_GO_PCLNTAB_H
#define EHPROF_ELF_GO_PCLNTAB_H

#include "elf/elf_file.h"
#include "util/buf.h"

#define GO_FLAG_WRITES_SP 0x2

struct go_pclntab;

struct go_function {
	uint64_t start, end; /* with the padding that follows it */
	uint32_t name, unit, start_line;
	/* Tables of values by pc; 0 for none. */
	uint32_t sp_values, file_values, line_values, inline_values;
	uint64_t inline_tree;
	uint8_t flags;
};

/* One value, which holds from @start up to @end. */
struct go_run {
	uint64_t start, end;
	int32_t value;
	/* Private. */
	uint64_t next, limit;
};

struct go_inline {
	uint32_t name, start_line;
	uint64_t call_site;
};

/* Borrows @elf. NULL unless it holds Go code. */
struct go_pclntab *go_pclntab_open(struct elf_file *elf);
void go_pclntab_close(struct go_pclntab *table);
void go_pclntab_trim(struct go_pclntab *table);
size_t go_pclntab_footprint(const struct go_pclntab *table);

/* The index of the first function that ends above @address. */
uint32_t go_pclntab_search(struct go_pclntab *table, uint64_t address);
bool go_pclntab_function(struct go_pclntab *table, uint32_t index,
			 struct go_function *function);
bool go_pclntab_function_at(struct go_pclntab *table, uint64_t address,
			    struct go_function *function);

/* go_run_next() then gives each run of @values in turn. */
struct go_run go_run_begin(const struct go_function *function, uint32_t values);
bool go_run_next(struct go_pclntab *table, struct go_run *run);
/* -1 if there is none. */
int32_t go_pclntab_value(struct go_pclntab *table,
			 const struct go_function *function, uint32_t values,
			 uint64_t address);

bool go_pclntab_inline(struct go_pclntab *table,
		       const struct go_function *function, uint32_t index,
		       struct go_inline *call);
/* Each adds its text to @out. */
bool go_pclntab_name(struct go_pclntab *table, uint32_t name, struct buf *out);
bool go_pclntab_file(struct go_pclntab *table,
		     const struct go_function *function, int32_t file,
		     struct buf *out);

#endif
