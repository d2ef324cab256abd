// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A Lua function has no name. As in Lua's own tracebacks, it gets that of the variable
 * or field through which it was called, which the caller's instructions tell.
 */
#include "runtimes/lua/lua.h"

#include <string.h>

/* How far back the function of a call is looked for, past its arguments. */
#define MAX_DISTANCE 1024
#define NO_JUMP UINT32_MAX
#define BLANK UINT32_MAX

/* What an instruction does, as far as names go. Those up to FIELD write register A. */
enum role {
	WRITES = '.',
	MOVE = 'm',
	CONSTANT = 'k',
	UPVALUE = 'u',
	GLOBAL = 'g',
	CLOSURE = 'p',
	CALL = 'c',
	INDEX = 'r', /* in 5.4, always by a register */
	METHOD = 's',
	FIELD = 'f',
	OTHER = '-',
	JUMP = 'j',
	ITERATE = 'i',
	SET_LIST = 'l',
};

/* By opcode. */
static const char *const roles[] = {
	"mk..ugr---.s..........j----.cc-..il-p.",
	"mk...urr---.s..........j----.cc-..i.-..-",
	"mk...urr---.s.................j----.cc-..i.-..-",
	"m..k.....u-fr.f----.s.........................---.....--j----------.cc---..-i.-..--",
};

struct instruction {
	enum role role;
	uint32_t a, b, c, bx;
	bool c_is_constant;
	int32_t jump;
};

static struct instruction decode(const struct lua_bytecode *function, size_t pc)
{
	const char *list = roles[function->version - 1];
	uint32_t word = function->code[pc];
	bool is_new = function->version == 4;
	uint32_t opcode = word & (is_new ? 0x7f : 0x3f);
	struct instruction out = {
		.role = memchr(list, 0, opcode + 1) ? OTHER :
						      (enum role)list[opcode],
		.a = word >> (6 + is_new) & 0xff,
		.b = word >> (is_new ? 16 : 23) & 0xff,
		.c = word >> (is_new ? 24 : 14) & 0xff,
		.bx = word >> (14 + is_new),
		.c_is_constant = word >> (is_new ? 15 : 22) & 1,
	};

	out.jump = is_new ? (int32_t)(word >> 7) - 0xffffff :
			    (int32_t)out.bx - 0x1ffff;
	if (is_new && out.role != METHOD)
		out.c_is_constant = out.role == FIELD;
	return out;
}

void lua_names_prepare(struct lua_bytecode *function)
{
	bool follows_closure = false;

	function->sources =
		xreallocarray(NULL, function->count + 1, sizeof(uint32_t));
	memset(function->sources, 0xff, function->count * sizeof(uint32_t));
	for (size_t pc = 0; pc < function->count; pc++) {
		struct instruction now = decode(function, pc);
		size_t target = pc + 1 + (size_t)now.jump;

		/* In 5.1, what looks like moves to register 0 lists a closure's upvalues. */
		follows_closure &= !now.a &&
				   (now.role == MOVE || now.role == UPVALUE);
		if (follows_closure)
			function->code[pc] = BLANK;
		follows_closure |= now.role == CLOSURE;
		/* And a long list has its count in the next word. */
		if (now.role == SET_LIST && !now.c && !now.c_is_constant &&
		    pc + 1 < function->count)
			function->code[pc + 1] = BLANK;
		if (now.role == JUMP && now.jump > 0 &&
		    target < function->count)
			function->sources[target] =
				MIN(function->sources[target], (uint32_t)pc);
	}
}

/* Moves @pc back to what last wrote @reg. Fails if a jump can lead past that. */
static bool find_write(const struct lua_bytecode *function, size_t *pc,
		       uint32_t reg, struct instruction *out)
{
	uint32_t first_source = NO_JUMP;

	for (size_t left = MIN(*pc, MAX_DISTANCE); left; left--) {
		first_source = MIN(first_source, function->sources[*pc]);
		*out = decode(function, --*pc);
		if (out->a == reg && !strchr("-jil", (int)out->role))
			return first_source >= *pc;
	}
	return false;
}

static void add_key(const struct lua_bytecode *function, size_t pc,
		    struct instruction lookup, struct buf *out)
{
	size_t before = out->size;
	struct instruction load;

	if (lookup.c_is_constant) {
		function->constant(function->context, lookup.c, out);
		return;
	}
	/* A local variable can have changed since any write that is found. */
	function->local(function->context, lookup.c, pc, out);
	if (out->size > before)
		buf_truncate(out, before);
	else if (find_write(function, &pc, lookup.c, &load) &&
		 load.role == CONSTANT)
		function->constant(function->context, load.bx, out);
}

static void add_name(const struct lua_bytecode *function, size_t pc,
		     uint32_t reg, struct buf *out)
{
	struct instruction write;

	if (!find_write(function, &pc, reg, &write))
		return;
	if (write.role == MOVE)
		function->local(function->context, write.b, pc, out);
	else if (write.role == UPVALUE)
		function->upvalue(function->context, write.b, out);
	else if (write.role == GLOBAL)
		function->constant(function->context, write.bx, out);
	else if (write.role == FIELD || write.role == METHOD ||
		 write.role == INDEX)
		add_key(function, pc, write, out);
}

void lua_names_callee(const struct lua_bytecode *function, size_t pc,
		      struct buf *out)
{
	struct instruction call = decode(function, pc);

	if (call.role == CALL) {
		buf_add_char(out, LUA_PLAIN_CALL);
		add_name(function, pc, call.a, out);
	} else if (call.role == ITERATE) {
		buf_add_char(out, LUA_NESTED_CALL);
		buf_add_text(out, "for iterator");
	}
}
