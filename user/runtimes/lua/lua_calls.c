// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Names each of Lua's calls, and divides them among the calls of the loop. A sample
 * has an entry for each running state, innermost first, and after it that state's calls.
 */
#include "runtimes/lua/lua.h"

#include "runtimes/line_table.h"

/* Bits of a call's status, by version. 5.1 has a count of tail calls in its place. */
static const struct status_bits {
	uint8_t is_tail_call;
	uint8_t runs_other; /* its callee is a hook or a finalizer */
	uint8_t loop_mask, starts_loop;
} status_bits[] = {
	{ 0xff, 0, 0, 0 },
	{ 0x40, 0x02, 0x04, 0 },
	{ 0x20, 0x04, 0x08, 0x08 },
	{ 0x20, 0x88, 0x04, 0x04 },
};

static bool is_kind(const struct interp_stack *stack, size_t index,
		    unsigned int kind)
{
	return index < stack->count && stack->entries[index].key.kind == kind;
}

/* Returns false unless that entry is a Lua function that is known, at a place in it. */
static bool find_row(const struct interp_stack *stack, size_t index,
		     struct line_row *row)
{
	const struct interp_entry *entry = &stack->entries[index];

	return is_kind(stack, index, LUA_FUNCTION) && entry->code &&
	       line_table_find(&entry->code->lines, entry->position, row);
}

static bool starts_loop(const struct interp_stack *stack, size_t index)
{
	unsigned int version = stack->interpreter->version;
	const struct status_bits *bits = &status_bits[version - 1];
	struct line_row row;

	if (!is_kind(stack, index, LUA_FUNCTION))
		return false;
	/* Where a stack was cut, the caller is not known. */
	if (index + 1 < stack->count ?
		    !is_kind(stack, index + 1, LUA_FUNCTION) :
		    stack->is_complete)
		return true;
	if (version > 1)
		return (stack->entries[index].flags & bits->loop_mask) ==
		       bits->starts_loop;
	return find_row(stack, index + 1, &row) && *row.text != LUA_PLAIN_CALL;
}

/* Returns how many calls of the loop the state at @index has, and moves past it. */
static size_t count_runs(const struct interp_stack *stack, size_t *index)
{
	size_t count = 0;

	while (++*index < stack->count &&
	       !is_kind(stack, *index, EHPROF_INTERP_STATE_KIND))
		count += stack->entries[*index].ends_call;
	return count;
}

/* Joins @count runs to the ones outside them, after the first @kept from @entry on. */
static void join_runs(struct interp_entry *entry, size_t kept, size_t count)
{
	for (; count; entry++) {
		if (!entry->ends_call)
			continue;
		entry->ends_call = kept;
		kept ? kept-- : count--;
	}
}

/*
 * A coroutine that has yielded from within pcall() or a metamethod has lost the native
 * calls of all but its innermost frames. So each state is matched with its own part
 * of the native stack. The innermost may have yet to enter the loop.
 */
static bool match_states(struct interp_stack *stack, size_t nr_states,
			 size_t nr_parts)
{
	const size_t *part = stack->calls.items,
		     *end = part + stack->calls.count;
	bool is_innermost = true, lacks_part = nr_states > nr_parts;

	if (nr_states < nr_parts || nr_states > nr_parts + 1)
		return false;
	for (size_t index = 0; index < stack->count;) {
		struct interp_entry *first = &stack->entries[index];
		size_t runs = count_runs(stack, &index);

		if (!runs)
			continue;
		while (!*part && part + 1 < end)
			part++;
		if (is_innermost && lacks_part) {
			join_runs(first, 0, runs);
		} else if (runs < *part - is_innermost) {
			return false;
		} else if (runs > *part++) {
			bool is_resumed = part < end;

			if (!is_resumed &&
			    !(is_innermost && runs == part[-1] + 1))
				return false;
			join_runs(first, is_resumed ? part[-1] - 1 : 0,
				  runs - part[-1]);
		}
		is_innermost = false;
	}
	return true;
}

bool lua_arrange(struct interp_stack *stack)
{
	size_t nr_states = 0, nr_runs = 0, nr_parts = 0, nr_calls = 0;

	for (size_t i = 0; i < stack->count; i++) {
		/* In 5.1, the state has the position of its innermost call. */
		if (stack->interpreter->version == 1 && i &&
		    is_kind(stack, i - 1, EHPROF_INTERP_STATE_KIND))
			stack->entries[i].position =
				stack->entries[i - 1].position;
		stack->entries[i].ends_call = starts_loop(stack, i);
	}
	for (size_t index = 0; index < stack->count;) {
		size_t runs = count_runs(stack, &index);

		nr_states += runs > 0;
		nr_runs += runs;
	}
	vec_for_each(calls, &stack->calls) {
		nr_parts += *calls > 0;
		nr_calls += *calls;
	}
	if (!stack->is_complete || !stack->native_is_complete)
		return true;
	if (nr_states >= nr_parts && nr_calls - nr_runs <= 1)
		return true;
	return nr_parts && match_states(stack, nr_states, nr_parts);
}

bool lua_describe(const struct interp_stack *stack, size_t index,
		  struct source_frame *out)
{
	unsigned int version = stack->interpreter->version;
	const struct status_bits *bits = &status_bits[version - 1];
	const struct interp_entry *entry = &stack->entries[index];
	bool is_lua = entry->key.kind == LUA_FUNCTION;
	bool is_leaf = index &&
		       is_kind(stack, index - 1, EHPROF_INTERP_STATE_KIND);
	struct line_row row;

	if (entry->key.kind == EHPROF_INTERP_STATE_KIND)
		return false;
	/* A call that is just starting or ending can point at another function. */
	if (!find_row(stack, index, &row) && entry->code &&
	    entry->code->lines.size)
		*out = (struct source_frame){ lua_runtime.unknown_function };
	/* 5.1 and 5.4 store the position only where they may call or fail. */
	else if (entry->code && entry->code->lines.size &&
		 (!is_leaf || version == 2 || version == 3))
		out->line = row.line;
	if (!find_row(stack, index + 1, &row) || !row.text[0] || !row.text[1] ||
	    (is_lua && entry->flags & bits->is_tail_call) ||
	    entry[1].flags & bits->runs_other)
		return is_lua;
	out->name = row.text + 1;
	return true;
}
