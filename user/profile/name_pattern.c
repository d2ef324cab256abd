// SPDX-License-Identifier: GPL-2.0-or-later
/* Compiles a regular expression to states, and follows all of them at once. */
#include "profile/name_pattern.h"

#include <ctype.h>

#include "util/text.h"
#include "util/vec.h"

#define MAX_NESTING 32

enum op {
	OP_CHARACTER,
	OP_SPLIT, /* goes both to the next state and by its jump */
	OP_JUMP,
	OP_AT_START,
	OP_AT_END,
};

/* The last state is followed by the match. */
struct state {
	enum op op;
	int32_t jump; /* from this state */
	/* The characters that it takes: some of ASCII, and one or all of the rest. */
	uint64_t ascii[2];
	uint32_t wide;
	bool any_wide;
};

typedef VEC(uint32_t) state_list;

struct name_pattern {
	VEC(struct state) states;
	const char *at; /* while it is compiled */

	state_list now, pending;
	uint64_t *reached; /* for each state, the last round that did */
	uint64_t round;
};

static void add_ascii(struct state *state, unsigned int from, unsigned int to)
{
	for (unsigned int c = from; c <= to; c++)
		state->ascii[c / 64] |= 1ULL << c % 64;
}

static void invert(struct state *state)
{
	state->ascii[0] = ~state->ascii[0];
	state->ascii[1] = ~state->ascii[1];
	state->any_wide = !state->any_wide;
}

/* Adds what \d, \w or \s, or one of their capitals, stands for. */
static bool add_class(struct state *state, char letter)
{
	struct state class = { OP_CHARACTER };
	int kind = tolower((unsigned char)letter);

	if (kind != 'd' && kind != 'w' && kind != 's')
		return false;
	for (unsigned int c = 0; c < 128; c++)
		if (kind == 's' ? isspace((int)c) :
		    kind == 'd' ? isdigit((int)c) :
				  isalnum((int)c) || c == '_')
			add_ascii(&class, c, c);
	if (kind != letter)
		invert(&class);
	state->ascii[0] |= class.ascii[0];
	state->ascii[1] |= class.ascii[1];
	state->any_wide |= class.any_wide;
	return true;
}

/* Takes one ASCII character, which may be escaped. Gives 0 for anything else. */
static unsigned int take_ascii(struct name_pattern *self)
{
	bool is_escaped = *self->at == '\\';
	unsigned char c = (unsigned char)self->at[is_escaped];

	if (!c || c >= 128 || (is_escaped && isalnum(c)))
		return 0;
	self->at += 1 + is_escaped;
	return c;
}

static bool take_class(struct name_pattern *self, struct state *state)
{
	if (*self->at != '\\' || !add_class(state, self->at[1]))
		return false;
	self->at += 2;
	return true;
}

static bool take(struct name_pattern *self, const char *text)
{
	if (!text_starts_with(self->at, text))
		return false;
	self->at += strlen(text);
	return true;
}

/* Parses what follows "[". */
static bool parse_set(struct name_pattern *self, struct state *state)
{
	bool is_inverted = take(self, "^");

	do {
		unsigned int from, to;

		if (take_class(self, state))
			continue;
		if (take(self, "[:"))
			return false;
		from = to = take_ascii(self);
		if (!text_starts_with(self->at, "-]") && take(self, "-"))
			to = take_ascii(self);
		if (!from || to < from)
			return false;
		add_ascii(state, from, to);
	} while (!take(self, "]"));
	if (is_inverted)
		invert(state);
	return true;
}

static bool parse_state(struct name_pattern *self, struct state *state)
{
	unsigned int c;
	size_t size;

	if (strchr("*+?{", *self->at))
		return false;
	if (take(self, "["))
		return parse_set(self, state);
	if (take(self, "^")) {
		state->op = OP_AT_START;
	} else if (take(self, "$")) {
		state->op = OP_AT_END;
	} else if (take(self, ".")) {
		invert(state);
	} else if ((unsigned char)*self->at >= 128) {
		size = text_decode(self->at, strnlen(self->at, 4),
				   &state->wide);
		self->at += size;
		return size;
	} else if (!take_class(self, state)) {
		c = take_ascii(self);
		add_ascii(state, c, c);
		return c;
	}
	return true;
}

/* Puts a split at @first, which can skip all after it and @more states. */
static void make_optional(struct name_pattern *self, size_t first, int32_t more)
{
	size_t count = self->states.count - first;

	vec_push(&self->states, { OP_SPLIT });
	memmove(self->states.items + first + 1, self->states.items + first,
		count * sizeof(struct state));
	self->states.items[first] =
		(struct state){ OP_SPLIT, (int32_t)count + 1 + more };
}

/* Applies any "*", "+" or "?" to the states from @first. */
static void parse_repeat(struct name_pattern *self, size_t first)
{
	char mark = *self->at;

	if (!mark || !strchr("*+?", mark))
		return;
	self->at++;
	/* A lazy repeat matches the same whole names. */
	take(self, "?");
	if (mark != '?')
		vec_push(&self->states,
			 { OP_SPLIT, -(int32_t)(self->states.count - first) });
	if (mark != '+')
		make_optional(self, first, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited. */
static bool parse_choices(struct name_pattern *self, int depth)
{
	AUTO_VEC VEC(size_t) exits = { 0 };
	size_t choice = self->states.count;

	while (*self->at && *self->at != ')') {
		struct state state = { OP_CHARACTER };
		size_t first = self->states.count;

		if (take(self, "|")) {
			make_optional(self, choice, 1);
			vec_push(&exits, self->states.count);
			vec_push(&self->states, { OP_JUMP });
			choice = self->states.count;
			continue;
		}
		if (take(self, "(")) {
			take(self, "?:");
			if (depth == MAX_NESTING ||
			    !parse_choices(self, depth + 1) || !take(self, ")"))
				return false;
		} else if (parse_state(self, &state)) {
			vec_push(&self->states, state);
		} else {
			return false;
		}
		parse_repeat(self, first);
	}
	vec_for_each(at, &exits)
		self->states.items[*at].jump =
			(int32_t)(self->states.count - *at);
	return true;
}

struct name_pattern *name_pattern_new(const char *text)
{
	CLEANUP(name_pattern_free_at)
	struct name_pattern *self = xcalloc(1, sizeof(*self));

	self->at = text;
	if (strlen(text) > NAME_PATTERN_MAX_BYTES || !parse_choices(self, 0) ||
	    *self->at)
		return NULL;
	self->reached = xcalloc(self->states.count + 1, sizeof(uint64_t));
	return TAKE(self);
}

void name_pattern_free(struct name_pattern *self)
{
	if (!self)
		return;
	vec_free(&self->states);
	vec_free(&self->now);
	vec_free(&self->pending);
	free(self->reached);
	free(self);
}

/* Lists the states that take a character, and that the pending ones lead to. */
static void settle(struct name_pattern *self, bool at_start, bool at_end,
		   uint64_t *steps)
{
	self->round++;
	self->now.count = 0;
	while (self->pending.count) {
		uint32_t index = self->pending.items[--self->pending.count];
		const struct state *state;

		++*steps;
		if (self->reached[index] == self->round)
			continue;
		self->reached[index] = self->round;
		if (index == self->states.count)
			continue;
		state = &self->states.items[index];
		if (state->op == OP_CHARACTER)
			vec_push(&self->now, index);
		if (state->op == OP_SPLIT || state->op == OP_JUMP)
			vec_push(&self->pending, index + (uint32_t)state->jump);
		if (state->op == OP_SPLIT ||
		    (state->op == OP_AT_START && at_start) ||
		    (state->op == OP_AT_END && at_end))
			vec_push(&self->pending, index + 1);
	}
}

static bool accepts(const struct state *state, uint32_t c)
{
	if (c < 128)
		return state->ascii[c / 64] >> c % 64 & 1;
	return state->any_wide || state->wide == c;
}

bool name_pattern_matches(struct name_pattern *self, const char *name,
			  size_t size, uint64_t *steps)
{
	vec_push(&self->pending, 0);
	settle(self, true, !size, steps);
	while (size && self->now.count) {
		uint32_t c = UINT32_MAX;
		size_t length = text_decode(name, size, &c) ?: 1;

		name += length;
		size -= length;
		vec_for_each(index, &self->now)
			if (accepts(&self->states.items[*index], c))
				vec_push(&self->pending, *index + 1);
		settle(self, false, !size, steps);
	}
	return !size && self->reached[self->states.count] == self->round;
}
