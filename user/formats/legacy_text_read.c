// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads the text profiles of gperftools and its kin: heaps, contention, threads
 * and Go's counts. After a first line that tells which, most have a line of
 * "NUMBERS @ ADDRESSES" for each stack.
 */
#include "formats/legacy_stacks.h"

#include <math.h>

#include "util/clock.h"

#define JAVA_HEAP_PERIOD 524288
#define MAX_SETTING (UINT64_C(1) << 40)

struct reader {
	struct import *import;
	struct legacy_stacks stacks;
	struct span rest;
	size_t line; /* the number of the last one taken */

	uint64_t period, cycles_per_second;
	struct span unit; /* of Java's values */
};

/* Reads what stands before the "@" into @values. */
typedef bool numbers_fn(const struct reader *reader, struct span *line,
			double *values, int64_t *block_bytes);

/* Skips blank lines and comments. */
static bool next_line(struct reader *reader, struct span *line)
{
	while (span_length(reader->rest)) {
		*line = span_trim(span_take_line(&reader->rest));
		reader->line++;
		if (span_length(*line) && *line->at != '#')
			return true;
	}
	return false;
}

static bool starts_map(struct span line)
{
	return span_has(line, "MAPPED_LIBRARIES:") ||
	       span_has(line, "--- Memory map: ---");
}

static bool take_number(struct span *line, double *number)
{
	bool is_negative = span_take(line, "-");
	uint64_t digits;

	if (!span_take_decimal(line, &digits) || digits >= PROFILE_MAX_TOTAL)
		return false;
	*number = is_negative ? -(double)digits : (double)digits;
	return true;
}

static void take_addresses(struct reader *reader, struct span *line)
{
	uint64_t address;

	while (span_starts_with(span_trim(*line), "0x") &&
	       span_take_hex(line, &address))
		vec_push(&reader->stacks.addresses, address);
}

static struct error *add_stack(struct reader *reader, const double *values,
			       int64_t block_bytes)
{
	return error_context(legacy_stacks_add(&reader->stacks, values,
					       block_bytes),
			     "line %zu", reader->line);
}

static struct error *read_stack(struct reader *reader, struct span line,
				numbers_fn *read_numbers)
{
	size_t nr_addresses = reader->stacks.addresses.count;
	double values[LEGACY_MAX_VALUES] = { 0 };
	struct span rest = line;
	int64_t block_bytes = 0;

	if (read_numbers(reader, &rest, values, &block_bytes) &&
	    span_take(&rest, "@")) {
		take_addresses(reader, &rest);
		if (!span_length(rest))
			return add_stack(reader, values, block_bytes);
	}
	reader->stacks.addresses.count = nr_addresses;
	return import_bad_line(reader->import, reader->line,
			       "is not numbers, '@' and addresses", line);
}

/* Leaves the reader at the memory map, or at Java's names. */
static struct error *read_stacks(struct reader *reader,
				 numbers_fn *read_numbers)
{
	struct span line;

	while (next_line(reader, &line) && !starts_map(line) &&
	       !span_starts_with(line, "---")) {
		if (reader->stacks.is_java && span_starts_with(line, "0x")) {
			reader->rest.at = line.at;
			break;
		}
		TRY(read_stack(reader, line, read_numbers));
	}
	return NULL;
}

/*
 * @pair is a count and its bytes. A block of S bytes was sampled with the chance
 * 1 - e^(-S/period), and so stands for the inverse of that.
 */
static bool scale_blocks(double *pair, uint64_t period, int64_t *block_bytes)
{
	double size, scale;

	if (pair[0] == 0)
		return pair[1] == 0;
	size = pair[1] / pair[0];
	*block_bytes = (int64_t)size;
	if (period <= 1)
		return true;
	scale = size == 0 ? 0 : 1 / (1 - exp(-size / (double)period));
	pair[0] *= scale;
	pair[1] *= scale;
	return true;
}

/* "OBJECTS: BYTES [OBJECTS: BYTES]": those in use, then all that were allocated. */
static bool take_heap_numbers(struct span *line, double *in_use, double *all)
{
	return take_number(line, &in_use[0]) && span_take(line, ":") &&
	       take_number(line, &in_use[1]) && span_take(line, "[") &&
	       take_number(line, &all[0]) && span_take(line, ":") &&
	       take_number(line, &all[1]) && span_take(line, "]");
}

static bool heap_numbers(const struct reader *reader, struct span *line,
			 double *values, int64_t *block_bytes)
{
	bool has_all = reader->stacks.profile->nr_types == 4;
	double *in_use = values + (has_all ? 2 : 0);
	double *all = values + (has_all ? 0 : 2);

	return take_heap_numbers(line, in_use, all) &&
	       (!has_all || scale_blocks(all, reader->period, block_bytes)) &&
	       scale_blocks(in_use, reader->period, block_bytes);
}

static void set_period(struct reader *reader, const char *type,
		       const char *unit)
{
	struct profile *profile = reader->stacks.profile;

	profile->period_type.name = profile_intern(profile, type);
	profile->period_type.unit = profile_intern(profile, unit);
	profile->period = (int64_t)MAX(reader->period, 1);
}

static struct error *read_heap(struct reader *reader, struct span header)
{
	struct profile *profile = reader->stacks.profile;
	double in_use[2], all[2];

	span_take(&header, "heap profile:");
	if (!take_heap_numbers(&header, in_use, all) ||
	    !span_take(&header, "@"))
		return error_new("line %zu is not the header of a heap profile",
				 reader->line);
	if (span_take(&header, "heap_v2/") || span_take(&header, "heapz_v2/"))
		span_take_decimal(&header, &reader->period);
	/* Go writes twice its period. */
	else if (span_take(&header, "heap/") &&
		 span_take_decimal(&header, &reader->period))
		reader->period /= 2;
	reader->period = MIN(reader->period, MAX_SETTING);
	set_period(reader, "space", "bytes");
	if ((all[0] != 0 && all[0] != in_use[0]) ||
	    (all[1] != 0 && all[1] != in_use[1])) {
		profile_add_type(profile, "alloc_objects", "count");
		profile_add_type(profile, "alloc_space", "bytes");
	}
	profile_add_type(profile, "inuse_objects", "count");
	profile_add_type(profile, "inuse_space", "bytes");
	return read_stacks(reader, heap_numbers);
}

/* Reads the lines of "KEY = VALUE" under the first. */
static void read_settings(struct reader *reader)
{
	struct span line;

	while (span_length(reader->rest)) {
		struct span rest = reader->rest, key, value;
		uint64_t number = 0;
		const char *equals;

		line = span_trim(span_take_line(&rest));
		equals = memchr(line.at, '=', span_length(line));
		if (!equals && span_length(line) && *line.at != '#')
			return;
		reader->rest = rest;
		reader->line++;
		if (!equals)
			continue;
		key = span_trim((struct span){ line.at, equals });
		value = span_trim((struct span){ equals + 1, line.end });
		span_take_decimal(&(struct span){ value.at, value.end },
				  &number);
		number = MIN(number, MAX_SETTING);
		if (span_is(key, "format"))
			reader->stacks.is_java = span_is(value, "java");
		else if (span_is(key, "resolution"))
			reader->unit = value;
		else if (span_is(key, "cycles/second"))
			reader->cycles_per_second = number;
		else if (span_is(key, "sampling period"))
			reader->period = number;
		else if (span_is(key, "ms since reset"))
			reader->stacks.profile->duration_ns =
				(int64_t)(number * NS_PER_MS);
	}
}

static void add_types(struct reader *reader, const char *count,
		      const char *amount, const char *unit)
{
	struct profile *profile = reader->stacks.profile;
	AUTO_FREE char *own =
		span_length(reader->unit) ?
			xstrndup(reader->unit.at, span_length(reader->unit)) :
			NULL;

	profile_add_type(profile, count, "count");
	profile_add_type(profile, amount, own ?: unit);
}

/* "BYTES OBJECTS" */
static bool java_heap_numbers(const struct reader *reader, struct span *line,
			      double *values, int64_t *block_bytes)
{
	return take_number(line, &values[1]) && take_number(line, &values[0]) &&
	       scale_blocks(values, JAVA_HEAP_PERIOD, block_bytes);
}

static struct error *read_java_heap(struct reader *reader, struct span header)
{
	read_settings(reader);
	add_types(reader, "inuse_objects", "inuse_space", "bytes");
	return read_stacks(reader, java_heap_numbers);
}

/* "DELAY COUNT", of the one wait in each period that was sampled. */
static bool contention_numbers(const struct reader *reader, struct span *line,
			       double *values, int64_t *block_bytes)
{
	if (!take_number(line, &values[1]) || !take_number(line, &values[0]))
		return false;
	values[0] *= (double)MAX(reader->period, 1);
	values[1] *= (double)MAX(reader->period, 1);
	if (reader->cycles_per_second)
		values[1] /= (double)reader->cycles_per_second / NS_PER_SECOND;
	return true;
}

static struct error *read_contention(struct reader *reader, struct span header)
{
	read_settings(reader);
	set_period(reader, "contentions", "count");
	add_types(reader, "contentions", "delay",
		  reader->cycles_per_second ? "nanoseconds" : "cycles");
	return read_stacks(reader, contention_numbers);
}

static bool count_numbers(const struct reader *reader, struct span *line,
			  double *values, int64_t *block_bytes)
{
	return take_number(line, values);
}

static bool is_count_header(struct span header)
{
	uint64_t total;

	return !span_has(span_take_word(&header), ";") &&
	       span_take(&header, "profile: total") &&
	       span_take_decimal(&header, &total) && !span_length(header);
}

/* The header is such as "goroutine profile: total 7". */
static struct error *read_counts(struct reader *reader, struct span header)
{
	struct span word = span_take_word(&header);
	AUTO_FREE char *type = xstrndup(word.at, span_length(word));

	profile_add_type(reader->stacks.profile, type, "count");
	set_period(reader, type, "count");
	return read_stacks(reader, count_numbers);
}

/* A thread may say that its stack is the same as the last one's. */
static struct error *end_thread(struct reader *reader, size_t first_address,
				bool is_same)
{
	struct legacy_stacks *stacks = &reader->stacks;

	if (!is_same || !stacks->list.count)
		return add_stack(reader, (double[]){ 1 }, 0);
	stacks->addresses.count = first_address;
	stacks->list.items[stacks->list.count - 1].values[0]++;
	return NULL;
}

/* As in pprof, the stack that created a thread goes under the thread's own. */
static struct error *read_threads(struct reader *reader, struct span line)
{
	bool in_thread = false, is_same = false;
	size_t first_address = 0;

	reader->stacks.leaf_is_pc = true;
	profile_add_type(reader->stacks.profile, "thread", "count");
	set_period(reader, "thread", "count");
	do {
		if (span_starts_with(line, "---") || starts_map(line)) {
			if (in_thread)
				TRY(end_thread(reader, first_address, is_same));
			if (starts_map(line))
				return NULL;
			in_thread = span_starts_with(line, "--- Thread ");
			first_address = reader->stacks.addresses.count;
			is_same = false;
		} else if (in_thread) {
			is_same |= span_has(line, "same as previous thread");
			if (!span_take(&line, "PC:"))
				span_take(&line, "creator:");
			take_addresses(reader, &line);
		}
	} while (next_line(reader, &line));
	return in_thread ? end_thread(reader, first_address, is_same) : NULL;
}

typedef struct error *read_fn(struct reader *reader, struct span header);

static read_fn *find_format(struct reader *reader, struct span *header)
{
	static const struct {
		const char *start;
		read_fn *read;
	} formats[] = {
		{ "heap profile: ", read_heap },
		{ "--- heapz ", read_java_heap },
		{ "--- contentionz ", read_contention },
		{ "--- contention:", read_contention },
		{ "--- mutex:", read_contention },
		{ "--- threadz ", read_threads },
		{ "--- Thread ", read_threads },
	};

	if (!next_line(reader, header))
		return NULL;
	if (is_count_header(*header))
		return read_counts;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (span_starts_with(*header, formats[i].start))
			return formats[i].read;
	return NULL;
}

bool legacy_text_detect(struct span text)
{
	struct reader reader = { .rest = text };
	struct span header;

	return find_format(&reader, &header);
}

struct error *legacy_text_read(struct import *import, struct span text)
{
	struct reader reader = { import, { import->profile }, text };
	struct span header;
	read_fn *read = find_format(&reader, &header);
	struct error *err = read ? read(&reader, header) :
				   error_new("it has no known header");

	if (!err)
		legacy_stacks_finish(&reader.stacks, reader.rest);
	legacy_stacks_free(&reader.stacks);
	return err;
}
