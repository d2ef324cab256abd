// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns stacks of addresses, and the memory map after them, into a profile. */
#include "formats/legacy_stacks.h"

#include <math.h>

#include "profile/kernel_addresses.h"
#include "util/map.h"

#define MAX_STACKS (sizeof(size_t) > 4 ? 1U << 24 : 1U << 20)
#define MAX_DEPTH (1U << 20)
#define MAX_PATH 4096

struct region {
	struct profile_mapping mapping;
	bool is_program;
};

struct trailer {
	struct profile *profile;
	VEC(struct region) regions; /* by address, once all are read */
	struct span build; /* what "$build" stands for in a path */
	struct map locations; /* by address */
};

static void trailer_free(struct trailer *trailer)
{
	vec_free(&trailer->regions);
	map_free(&trailer->locations);
}

void legacy_stacks_free(struct legacy_stacks *stacks)
{
	vec_free(&stacks->addresses);
	vec_free(&stacks->list);
}

struct error *legacy_stacks_add(struct legacy_stacks *stacks,
				const double *values, int64_t block_bytes)
{
	struct legacy_stack stack = { .block_bytes = block_bytes };

	if (stacks->list.count) {
		const struct legacy_stack *last =
			&stacks->list.items[stacks->list.count - 1];

		stack.first = last->first + last->depth;
	}
	stack.depth = stacks->addresses.count - stack.first;
	if (stack.depth > MAX_DEPTH)
		return error_new(
			"more than the limit of %u frames in one stack",
			MAX_DEPTH);
	if (stacks->list.count == MAX_STACKS ||
	    stacks->addresses.count > PROFILE_MAX_FRAMES)
		return error_new(
			"more than the limit of %u stacks or %u frames",
			MAX_STACKS, PROFILE_MAX_FRAMES);
	for (uint32_t i = 0; i < stacks->profile->nr_types; i++) {
		stack.values[i] = fabs(values[i]) < (double)PROFILE_MAX_TOTAL ?
					  (int64_t)values[i] :
					  INT64_MAX;
		if (!profile_total_fits(&stacks->totals[i], stack.values[i]))
			return error_new("the values add up to more than 2^62");
	}
	vec_push(&stacks->list, stack);
	return NULL;
}

static uint32_t intern_path(struct trailer *trailer, struct span path)
{
	AUTO_BUF struct buf whole = { 0 };

	if (!span_length(trailer->build) || !span_take(&path, "$build"))
		return profile_intern_bytes(trailer->profile, path.at,
					    span_length(path));
	buf_add(&whole, trailer->build.at, span_length(trailer->build));
	buf_add(&whole, path.at, span_length(path));
	return profile_intern_bytes(trailer->profile, whole.data, whole.size);
}

static bool is_permissions(struct span word)
{
	return span_length(word) == 4 && strchr("r-", word.at[0]) &&
	       strchr("w-", word.at[1]) && strchr("x-", word.at[2]);
}

/* Reads a line of /proc/PID/maps, or "START-END: PATH (@OFFSET) BUILD_ID". */
static void read_region(struct trailer *trailer, struct span line)
{
	struct profile_mapping mapping = { 0 };
	struct span path, id;

	if (span_take(&line, "build=") && span_length(line) < MAX_PATH) {
		trailer->build = span_trim(line);
		return;
	}
	if (!span_take_hex(&line, &mapping.start) || !span_take(&line, "-") ||
	    !span_take_hex(&line, &mapping.limit))
		return;
	span_take(&line, ":");
	path = span_take_word(&line);
	if (is_permissions(path)) {
		if (path.at[2] != 'x' ||
		    !span_take_hex(&line, &mapping.file_offset))
			return;
		/* The device and the inode come before the path. */
		span_take_word(&line);
		span_take_word(&line);
		path = span_trim(line);
	} else {
		if (span_take(&line, "(@") &&
		    span_take_hex(&line, &mapping.file_offset))
			span_take(&line, ")");
		id = span_take_word(&line);
		if (!span_starts_with(id, "("))
			mapping.build_id = profile_intern_bytes(
				trailer->profile, id.at, span_length(id));
	}
	mapping.file = intern_path(trailer, path);
	vec_push(&trailer->regions,
		 { mapping, span_length(path) && *path.at != '[' &&
				    !span_has(span_basename(path), ".so") });
}

static int by_address(const void *one, const void *other)
{
	return COMPARE(((const struct region *)one)->mapping.start,
		       ((const struct region *)other)->mapping.start);
}

static void read_regions(struct trailer *trailer, struct span text)
{
	while (span_length(text))
		read_region(trailer, span_take_line(&text));
	/* The profile's first mapping is its main program. */
	vec_for_each(region, &trailer->regions) {
		if (region->is_program) {
			profile_add_mapping(trailer->profile, &region->mapping);
			break;
		}
	}
	vec_sort(&trailer->regions, by_address);
}

/* Reads "KEY NAME", which " (FILE:LINE)" or " (LIBRARY)" may follow. */
static void read_java_name(struct trailer *trailer, struct span line)
{
	struct profile *profile = trailer->profile;
	struct profile_function function = { 0 };
	struct profile_line only = { 0 };
	uint64_t key, number;
	struct span file;

	line = span_trim(line);
	if (!span_starts_with(line, "0x") || !span_take_hex(&line, &key))
		return;
	if (span_take_parenthesis(&line, &file)) {
		const char *colon = memrchr(file.at, ':', span_length(file));

		if (colon &&
		    span_take_decimal(&(struct span){ colon + 1, file.end },
				      &number))
			only.line = (uint32_t)number;
		file.end = colon ?: file.end;
		function.file = profile_intern_bytes(profile, file.at,
						     span_length(file));
	}
	line = span_has(line, "generated stub/JIT") ? span_of("STUB") :
						      span_trim(line);
	function.name =
		profile_intern_name(profile, line.at, span_length(line));
	only.function = profile_add_function(profile, &function);
	map_put_number(&trailer->locations, key,
		       profile_add_lines(profile, FRAME_NATIVE, 0, 0, &only,
					 1));
}

static uint32_t find_location(struct trailer *trailer, uint64_t address)
{
	uint32_t location =
		(uint32_t)map_get_number(&trailer->locations, address);
	struct profile *profile = trailer->profile;
	enum frame_kind kind = FRAME_NATIVE;
	uint32_t mapping = 0;
	size_t before;

	if (location)
		return location;
	before = vec_count_while(region, &trailer->regions,
				 region->mapping.start <= address);
	if (before) {
		const struct profile_mapping *nearest =
			&trailer->regions.items[before - 1].mapping;

		if (address < nearest->limit) {
			mapping = profile_add_mapping(profile, nearest);
			kind = profile_mapping_kind(
				profile_string(profile, nearest->file));
		}
	}
	location = profile_add_lines(profile, kind, mapping, address, NULL, 0);
	map_put_number(&trailer->locations, address, location);
	return location;
}

void legacy_stacks_finish(struct legacy_stacks *stacks, struct span text)
{
	CLEANUP(trailer_free) struct trailer trailer = { stacks->profile };
	AUTO_VEC VEC(uint32_t) locations = { 0 };
	struct profile_label size = { 0 };

	if (!stacks->is_java)
		read_regions(&trailer, text);
	while (stacks->is_java && span_length(text))
		read_java_name(&trailer, span_take_line(&text));
	vec_for_each(stack, &stacks->list) {
		locations.count = 0;
		for (size_t i = 0; i < stack->depth; i++) {
			uint64_t address =
				stacks->addresses.items[stack->first + i];
			bool returns = !stacks->is_java &&
				       (i || !stacks->leaf_is_pc);

			/* The signal's context and the unwinder both give the pc. */
			if (i == 1 && stacks->leaf_is_pc && returns &&
			    address == stacks->addresses.items[stack->first])
				continue;
			/* A return address may be past the end of its function. */
			vec_push(&locations,
				 find_location(&trailer, address - returns));
		}
		if (stack->block_bytes && !size.key)
			size.key = size.unit =
				profile_intern(stacks->profile, "bytes");
		size.number = stack->block_bytes;
		profile_add_sample(stacks->profile, locations.items,
				   locations.count, &size,
				   stack->block_bytes != 0, stack->values);
	}
}
