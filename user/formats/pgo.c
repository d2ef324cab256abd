// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns sampled addresses into counts by source line. There are no branch
 * records, so a line counts as its hottest instruction does, and calls are read
 * from the stacks.
 */
#include "formats/pgo.h"

#include <ctype.h>
#include <stdio.h>

#include "formats/format_writers.h"
#include "util/text.h"

/* Both compilers keep this much of a line's distance from the declaration. */
#define OFFSET_MASK 0xffff
/* What is written for this one without its discriminators suits gcc 12 to 15. */
#define FALLBACK_GCC 14

struct builder {
	struct pgo *pgo;
	const struct profile *profile;
	struct map counts; /* from a file offset to its samples */
	struct pgo_node **lines; /* of each location in the binary, or NULL */
};

/* A compiler's clone of a function, such as "f.isra.0", counts as the function. */
static size_t source_name_length(const char *name, enum pgo_compiler compiler)
{
	static const char unique[] = ".__uniq.";
	size_t length = strcspn(name, ".");

	if (compiler == PGO_LLVM && text_starts_with(name + length, unique)) {
		length += strlen(unique);
		length += strcspn(name + length, ".");
	}
	return length;
}

/* Gives 0 for a name that no compiler made, and that could break the syntax. */
static uint32_t name_of(struct builder *builder,
			const struct profile_line *line)
{
	const struct profile *profile = builder->profile;
	const struct profile_function *function =
		&profile->functions.items[line->function];
	const char *name = profile_string(
		profile,
		function->system_name ? function->system_name : function->name);
	size_t length = source_name_length(name, builder->pgo->target.compiler);

	if (isdigit((unsigned char)*name))
		return 0;
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)name[i]) &&
		    !strchr("_$.", name[i]) && !(name[i] & 0x80))
			return 0;
	return profile_intern_bytes(builder->pgo->names, name, length);
}

/* Clang packs three numbers into a discriminator, and matches on the first. */
static uint32_t base_discriminator(uint32_t packed)
{
	if (packed & 1)
		return 0;
	packed >>= 1;
	return (packed & 0x1f) | (packed & 0x20 ? (packed >> 1) & 0xfe0 : 0);
}

static uint32_t discriminator_for(const struct pgo_target *target,
				  uint32_t in_dwarf)
{
	if (target->compiler == PGO_LLVM)
		return base_discriminator(in_dwarf);
	if (target->gcc_version < PGO_GCC_DISCRIMINATORS ||
	    target->gcc_version != target->built_by_gcc)
		return 0;
	/* From gcc 16, the higher bits number the copies of a block. */
	return in_dwarf & (target->gcc_version >= 16 ? 0xff : 0xffff);
}

static int compare_keys(const struct pgo_node *a, const struct pgo_node *b)
{
	return 8 * COMPARE(a->kind, b->kind) +
	       4 * COMPARE(a->offset, b->offset) +
	       2 * COMPARE(a->discriminator, b->discriminator) +
	       COMPARE(a->name, b->name);
}

static bool same_node(const struct map_slot *slot, const void *wanted)
{
	const struct pgo_node *a = slot->pointer, *b = wanted;

	return a->parent == b->parent && !compare_keys(a, b);
}

static struct pgo_node *find_node(struct builder *builder,
				  const struct pgo_node *key)
{
	uint64_t words[] = { (uintptr_t)key->parent, key->offset,
			     key->discriminator, key->name };
	uint64_t hash = hash_bytes(words, sizeof(words), 0);
	struct map_slot *slot =
		map_slot_for(&builder->pgo->nodes, hash, same_node, key);

	if (!slot->pointer) {
		slot->pointer = xmemdup(key, sizeof(*key));
		vec_push(&key->parent->children, slot->pointer);
	}
	return slot->pointer;
}

/* Gives NULL if the location has no line that a compiler could find again. */
static struct pgo_node *find_line(struct builder *builder,
				  const struct profile_location *location)
{
	const struct profile *profile = builder->profile;
	const struct profile_line *lines =
		profile->lines.items + location->first_line;
	struct pgo_node key = { PGO_FUNCTION, .parent = &builder->pgo->root };

	for_each_line(line, profile, location)
		if (!line->line || !name_of(builder, line) ||
		    !profile->functions.items[line->function].start_line)
			return NULL;
	for (uint32_t i = location->nr_lines; i-- > 0;) {
		uint32_t start =
			profile->functions.items[lines[i].function].start_line;

		key.name = name_of(builder, &lines[i]);
		key.parent = find_node(builder, &key);
		key.offset = (lines[i].line - start) & OFFSET_MASK;
		key.discriminator = discriminator_for(&builder->pgo->target,
						      lines[i].discriminator);
	}
	key.kind = PGO_LINE;
	key.name = 0;
	return location->nr_lines ? find_node(builder, &key) : NULL;
}

static void count_leaf(struct builder *builder, uint32_t location,
		       uint64_t count)
{
	uint64_t offset = profile_file_offset(builder->profile, location);
	uint64_t sum = map_get_number(&builder->counts, offset) + count;
	struct pgo_node *line = builder->lines[location];

	map_put_number(&builder->counts, offset,
		       (uintptr_t)MIN(sum, UINTPTR_MAX));
	line->count = MAX(line->count, sum);
	for (struct pgo_node *node = line->parent; node; node = node->parent)
		node->count += count;
}

/* Weighs a call by the time in the callee itself, for want of a call count. */
static void count_call(struct builder *builder, struct pgo_node *from,
		       const struct pgo_node *callee, uint64_t count)
{
	struct pgo_node key = { PGO_TARGET, .parent = from };

	while (callee->parent != &builder->pgo->root)
		callee = callee->parent;
	key.name = callee->name;
	find_node(builder, &key)->count += count;
}

static void count_sample(struct builder *builder,
			 const struct profile_sample *sample, uint64_t count)
{
	const uint32_t *frames = profile_frames(builder->profile, sample);
	struct pgo_node *const *lines = builder->lines;

	if (!sample->nr_frames || !lines[frames[0]])
		return;
	count_leaf(builder, frames[0], count);
	if (sample->nr_frames > 1 && lines[frames[1]])
		count_call(builder, lines[frames[1]], lines[frames[0]], count);
}

static int compare_nodes(const void *a, const void *b)
{
	return compare_keys(*(struct pgo_node *const *)a,
			    *(struct pgo_node *const *)b);
}

/* A line that only ever appears as a caller did run, and 0 would deny it. */
static void finish(struct builder *builder)
{
	map_for_each(slot, &builder->pgo->nodes) {
		struct pgo_node *node = slot->pointer;

		vec_sort(&node->children, compare_nodes);
		if (node->kind != PGO_LINE || node->count)
			continue;
		for (; node != &builder->pgo->root; node = node->parent)
			node->count++;
	}
	vec_sort(&builder->pgo->root.children, compare_nodes);
}

static unsigned int installed_gcc(void)
{
	/* NOLINTNEXTLINE(cert-env33-c): a fixed command, run as the caller */
	FILE *answer = popen("gcc -dumpversion 2>/dev/null", "re");
	char line[32] = "";

	if (!answer)
		return FALLBACK_GCC;
	if (!fgets(line, sizeof(line), answer))
		*line = '\0';
	pclose(answer);
	return (unsigned int)strtoul(line, NULL, 10) ?: FALLBACK_GCC;
}

struct error *pgo_init(struct pgo *pgo, const struct profile *profile,
		       uint32_t mapping, const struct pgo_target *target)
{
	AUTO_FREE struct pgo_node **lines =
		xcalloc(profile->locations.count, sizeof(struct pgo_node *));
	struct builder builder = { pgo, profile, .lines = lines };
	uint32_t value = folded_value(profile);

	*pgo = (struct pgo){ .target = *target, .names = profile_new() };
	if (target->compiler == PGO_GCC)
		pgo->target.gcc_version = target->gcc_version	       ?:
						  target->built_by_gcc ?:
						  installed_gcc();
	for (size_t i = 1; i < profile->locations.count; i++) {
		const struct profile_location *at =
			&profile->locations.items[i];

		if (profile_same_binary(profile, mapping, at->mapping))
			lines[i] = find_line(&builder, at);
	}
	for (size_t i = 0; i < profile->samples.count; i++)
		if (profile_value(profile, i, value) > 0)
			count_sample(&builder, &profile->samples.items[i],
				     (uint64_t)profile_value(profile, i,
							     value));
	finish(&builder);
	map_free(&builder.counts);
	if (!pgo->root.count)
		return error_new(
			"no sample has a source line: build the program with -g, and give it with --binary");
	return NULL;
}

void pgo_free(struct pgo *pgo)
{
	map_for_each(slot, &pgo->nodes) {
		vec_free(&((struct pgo_node *)slot->pointer)->children);
		free(slot->pointer);
	}
	map_free(&pgo->nodes);
	vec_free(&pgo->root.children);
	profile_free(TAKE(pgo->names));
}

uint64_t pgo_head(const struct pgo_node *function)
{
	const struct pgo_node *first = function;

	/* The first line, be it in an inlined call. */
	while (first->kind == PGO_FUNCTION) {
		const struct pgo_node *parent = first;

		first = parent->children.items[0];
		vec_for_each(child, &parent->children)
			if ((*child)->offset < first->offset)
				first = *child;
	}
	return first->count;
}
