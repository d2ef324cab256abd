// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads folded text: on each line, frames from the root, joined by semicolons,
 * and then a count. A comparison has two counts, the base's first.
 */
#include <ctype.h>

#include "formats/format_readers.h"
#include "profile/events.h"
#include "profile/units.h"
#include "profile/kernel_addresses.h"
#include "util/map.h"

#define MARK_SIZE 4

/* One line that is neither blank nor a comment. */
struct line {
	struct span stack, count; /* the count is empty if there is none */
	size_t number;
};

/* A frame with those inlined into it, as it was spelt. */
struct known {
	struct span text;
	uint32_t location;
};

struct reader {
	struct profile *profile;
	VEC(struct known) known;
	struct map index; /* from a hash to an index in known, plus one */
	struct span wanted;
	VEC(struct profile_line) lines;
	VEC(uint32_t) frames;
	uint64_t totals[2], nr_frames;
};

/* The last word of @text, if it follows a blank and looks like a number. */
static struct span last_number(struct span text)
{
	struct span word = { text.end, text.end }, none = word;
	bool point = false;

	for (; word.at > text.at && !span_is_blank(word.at[-1]); word.at--) {
		if (word.at[-1] == '.' && !point)
			point = true;
		else if (!isdigit((unsigned char)word.at[-1]))
			return none;
	}
	if (word.at == text.at || span_length(word) == (size_t)point)
		return none;
	return word;
}

static bool next_line(struct span *rest, struct line *line)
{
	while (rest->at < rest->end) {
		struct span text = span_take_line(rest),
			    trimmed = span_trim(text);

		line->number++;
		if (!span_length(trimmed))
			continue;
		text.end = trimmed.end;
		line->count = last_number(text);
		line->stack =
			span_trim((struct span){ text.at, line->count.at });
		/* A thread may well be called "#1" or "# of jobs". */
		if (*trimmed.at != '#' ||
		    (span_length(line->count) &&
		     memchr(trimmed.at, ';', span_length(trimmed))))
			return true;
	}
	return false;
}

bool folded_detect(struct span text)
{
	struct span rest = text;
	struct line line = { .number = 0 };

	return next_line(&rest, &line) && span_length(line.count) &&
	       !memchr(text.at, '\0', (size_t)(rest.at - text.at));
}

static bool has_fraction(struct span count)
{
	const char *at = memchr(count.at, '.', span_length(count));

	while (at && ++at < count.end)
		if (*at != '0')
			return true;
	return false;
}

/* Keeps @decimals digits of the fraction, rounded. False if it is too large. */
static bool parse_count(struct span count, int decimals, int64_t *value)
{
	const char *at = count.at;

	for (*value = 0; at < count.end && *at != '.'; at++) {
		if (*value > INT64_MAX / 10 - 10)
			return false;
		*value = *value * 10 + (*at - '0');
	}
	at += at < count.end;
	for (int i = 0; i < decimals; i++) {
		if (*value > INT64_MAX / 10 - 10)
			return false;
		*value = *value * 10 + (at < count.end ? *at++ - '0' : 0);
	}
	*value += at < count.end && *at >= '5';
	return true;
}

static bool has_mark(struct span name, const char *mark)
{
	return span_length(name) > MARK_SIZE &&
	       !memcmp(name.end - MARK_SIZE, mark, MARK_SIZE);
}

static bool take_mark(struct span *name, const char *mark)
{
	bool found = has_mark(*name, mark);

	name->end -= found ? MARK_SIZE : 0;
	return found;
}

struct frame {
	struct span name;
	bool kernel, inlined;
};

/* Takes the frame at the leaf end of @stack. */
static struct frame take_frame(struct span *stack)
{
	const char *gap = memrchr(stack->at, ';', span_length(*stack));
	struct frame frame = { { gap ? gap + 1 : stack->at, stack->end } };

	stack->end = gap ? gap : stack->at;
	frame.kernel = take_mark(&frame.name, "_[k]");
	frame.inlined = take_mark(&frame.name, "_[i]");
	if (frame.inlined && !frame.kernel)
		frame.kernel = take_mark(&frame.name, "_[k]");
	return frame;
}

static uint32_t add_location(struct reader *reader, struct span text)
{
	struct profile *profile = reader->profile;
	struct profile_mapping mapping = { .has_functions = true };
	struct profile_function function = { 0 };
	enum frame_kind kind;
	struct frame frame;

	reader->lines.count = 0;
	do {
		frame = take_frame(&text);
		function.name = profile_intern_name(profile, frame.name.at,
						    span_length(frame.name));
		if (!function.name)
			function.name = profile_intern(profile, "[unknown]");
		vec_push(&reader->lines,
			 { profile_add_function(profile, &function) });
	} while (span_length(text));

	/* "_[j]" stays in the name, as ehprof would not write it again. */
	if (frame.kernel || has_mark(frame.name, "_[j]")) {
		const char *file = frame.kernel ? MAPPING_KERNEL : MAPPING_JIT;

		mapping.file = profile_intern(profile, file);
		kind = profile_mapping_kind(file);
	} else {
		kind = profile_name_kind(
			profile_string(profile, function.name));
	}
	return profile_add_lines(
		profile, kind,
		mapping.file ? profile_add_mapping(profile, &mapping) : 0, 0,
		reader->lines.items, reader->lines.count);
}

static bool same_text(const struct map_slot *slot, const void *context)
{
	const struct reader *reader = context;

	return span_equals(reader->known.items[slot->number - 1].text,
			   reader->wanted);
}

static uint32_t find_location(struct reader *reader, struct span text)
{
	uint64_t hash = hash_bytes(text.at, span_length(text), 0);
	struct map_slot *slot;

	reader->wanted = text;
	slot = map_slot_for(&reader->index, hash, same_text, reader);
	if (!slot->number) {
		vec_push(&reader->known, { text, add_location(reader, text) });
		slot->number = reader->known.count;
	}
	return reader->known.items[slot->number - 1].location;
}

static struct error *read_line(struct reader *reader, const struct line *line,
			       int decimals)
{
	struct span stack = line->stack;
	struct span count = line->count;
	int64_t values[2];

	for (uint32_t i = reader->profile->nr_types; i-- > 0;) {
		if (!parse_count(count, decimals, &values[i]) ||
		    !profile_total_fits(&reader->totals[i], values[i]))
			return error_new("the counts add up to more than 2^62");
		if (i) {
			count = last_number(stack);
			stack = span_trim((struct span){ stack.at, count.at });
		}
	}
	reader->frames.count = 0;
	while (span_length(stack)) {
		const char *end = stack.end;
		struct frame frame;

		do {
			frame = take_frame(&stack);
			if (++reader->nr_frames > PROFILE_MAX_FRAMES)
				return error_new(
					"more than the limit of %u frames",
					PROFILE_MAX_FRAMES);
		} while (frame.inlined && span_length(stack));
		vec_push(&reader->frames,
			 find_location(reader,
				       (struct span){ frame.name.at, end }));
	}
	profile_add_sample(reader->profile, reader->frames.items,
			   reader->frames.count, NULL, 0, values);
	return NULL;
}

static bool is_good(const struct line *line)
{
	return span_length(line->count) &&
	       !memchr(line->stack.at, '\0', span_length(line->stack));
}

/* Checks the form of every line, before any memory is spent, and sets the types. */
static struct error *check_lines(struct import *import, struct span rest,
				 bool *fractions)
{
	size_t nr_lines = 0, nr_pairs = 0;
	struct line line = { .number = 0 };
	bool base_fractions = false;
	const char *unit;

	while (next_line(&rest, &line)) {
		struct span base = last_number(line.stack);

		if (!is_good(&line)) {
			TRY(import_bad_line(
				import, line.number,
				"does not end in a space and a count",
				line.stack));
			continue;
		}
		*fractions |= has_fraction(line.count);
		base_fractions |= has_fraction(base);
		nr_lines++;
		nr_pairs += span_length(base) > 0;
	}
	if (!nr_lines)
		return error_new("it has no stacks");
	/* One line alone may as well have a name that ends in a number. */
	if (nr_lines == 1 || nr_pairs < nr_lines)
		nr_pairs = 0;
	*fractions |= nr_pairs && base_fractions;
	unit = *fractions ? UNIT_THOUSANDTHS : "count";
	if (nr_pairs)
		profile_add_type(import->profile, TYPE_BASE, unit);
	profile_add_type(import->profile, "samples", unit);
	return NULL;
}

struct error *folded_read(struct import *import, struct span text)
{
	struct reader reader = { import->profile };
	struct line line = { .number = 0 };
	struct error *err = NULL;
	bool fractions = false;

	TRY(check_lines(import, text, &fractions));
	while (!err && next_line(&text, &line))
		if (is_good(&line))
			err = read_line(&reader, &line, fractions ? 3 : 0);
	vec_free(&reader.known);
	vec_free(&reader.lines);
	vec_free(&reader.frames);
	map_free(&reader.index);
	return error_context(err, "line %zu", line.number);
}
