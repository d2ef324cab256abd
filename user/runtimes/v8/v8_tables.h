/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes the tables that lead from an offset in V8's code to a place in the source. */
#ifndef EHPROF_RUNTIMES_V8_V8_TABLES_H
#define EHPROF_RUNTIMES_V8_V8_TABLES_H

#include "runtimes/v8/v8_layout.h"
#include "util/vec.h"

struct v8_position {
	int32_t character; /* in the script, or -1 */
	int32_t inlining; /* the inlined call that it is in, or -1 */
};

#define V8_NO_POSITION ((struct v8_position){ -1, -1 })

/* Holds from @offset up to the next row's. */
struct v8_row {
	uint32_t offset;
	struct v8_position position;
};

typedef VEC(struct v8_row) v8_rows;

struct v8_position v8_position_unpack(uint64_t bits);
struct v8_position v8_rows_find(const v8_rows *rows, uint32_t offset);

/* Each of these appends to @out, and returns false for a malformed table. */
bool v8_tables_positions(const struct buf *table, v8_rows *out);
/* Baseline code's rows, from the bytecode that it was made of and that one's rows. */
bool v8_tables_baseline(const struct v8_layout *at, const struct buf *table,
			const struct buf *bytecode, const v8_rows *positions,
			v8_rows *out);
/* A row for each exit to the deoptimizer, in order, which holds at just that offset. */
bool v8_tables_exits(const struct v8_layout *at, const struct buf *relocations,
		     v8_rows *out);
/* Maglev's rows, which cover the last byte of each call that has one of @exits. */
bool v8_tables_safepoints(const struct v8_layout *at, const struct buf *table,
			  const v8_rows *exits, v8_rows *out);

#endif
