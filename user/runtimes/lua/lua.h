/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where each version of Lua keeps what a profiler needs. */
#ifndef EHPROF_RUNTIMES_LUA_LUA_H
#define EHPROF_RUNTIMES_LUA_LUA_H

#include "runtimes/runtime_ops.h"

/* A struct interpreter's version is the minor one: 1 to 4. */

/* The kinds of entry. */
enum {
	LUA_C_FUNCTION,
	LUA_FUNCTION
};

struct lua_offsets {
#define ROW(name, ...) uint8_t name;
#include "runtimes/lua/lua_offsets.def"
#undef ROW
};

/* A row of the line table starts its text with one of these, and then a name or none. */
#define LUA_PLAIN_CALL '(' /* the loop runs a Lua callee itself */
#define LUA_NESTED_CALL \
	'!' /* an iterator or a metamethod, which gets its own loop */

/* A function's instructions, as lua_names.c sees them. */
struct lua_bytecode {
	unsigned int version;
	uint32_t *code;
	size_t count;
	/* Each appends a name to @out, if there is one. */
	void (*constant)(void *context, uint32_t index, struct buf *out);
	void (*upvalue)(void *context, uint32_t index, struct buf *out);
	void (*local)(void *context, uint32_t reg, size_t pc, struct buf *out);
	void *context;
	/* For each instruction, the first that jumps forward to it. */
	uint32_t *sources;
};

/* Fills in @sources, which the caller frees, and blanks the data in @code. */
void lua_names_prepare(struct lua_bytecode *function);
/* Appends the text for the row of the instruction at @pc, if that can call. */
void lua_names_callee(const struct lua_bytecode *function, size_t pc,
		      struct buf *out);

/* Returns false if that version or that instruction set is unknown. */
bool lua_choose_offsets(unsigned int version, enum ehprof_isa isa,
			struct interpreter *out);

/* These three are those of struct runtime_ops. */
bool lua_read_code(const struct interpreter *interpreter,
		   const struct remote_memory *memory,
		   const struct code_key *key, struct interp_code *code);
bool lua_arrange(struct interp_stack *stack);
bool lua_describe(const struct interp_stack *stack, size_t index,
		  struct source_frame *out);

#endif
