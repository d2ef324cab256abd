// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes GCC's AutoFDO format, little-endian as build hosts are. Each gcc reads one
 * version of it alone: 1 up to gcc 11, 2 up to gcc 15, and 3 from gcc 16.
 */
#include "formats/pgo.h"

#include <endian.h>

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define TAG_WORKING_SETS 0xaf000000
#define NR_WORKING_SETS 128
#define INDIRECT_CALL_TARGET 7
#define UNKNOWN_FILE UINT32_MAX
#define MILLION 1000000
#define NR_GUESSED_DISCRIMINATORS 16

struct writer {
	const struct pgo *pgo;
	struct buf *out;
	unsigned int version;
	/* How many discriminators each line's count is written under. */
	uint32_t nr_copies;
	VEC(uint64_t) counts; /* of all lines, the highest first */
	uint64_t total;
};

/* The fewest lines that hold some share of all counts. */
struct hot_lines {
	uint64_t nr_lines, least_count;
};

static void add_word(struct buf *out, uint32_t word)
{
	word = htole32(word);
	buf_add(out, &word, sizeof(word));
}

static void add_counter(struct buf *out, uint64_t counter)
{
	add_word(out, (uint32_t)counter);
	add_word(out, (uint32_t)(counter >> 32));
}

/* GCC does not read a section's length. */
static void start_section(struct buf *out, uint32_t tag)
{
	add_word(out, tag);
	add_word(out, 0);
}

static void add_line(struct buf *out, const struct pgo_node *line,
		     uint32_t discriminator)
{
	add_word(out, line->offset << 16 | discriminator);
	add_word(out, (uint32_t)line->children.count);
	add_counter(out, line->count);
	vec_for_each(target, &line->children) {
		add_word(out, INDIRECT_CALL_TARGET);
		add_counter(out, (*target)->name);
		add_counter(out, (*target)->count);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as inlining, which is bounded */
static void add_function(struct writer *writer, const struct pgo_node *function)
{
	struct buf *out = writer->out;
	uint32_t nr_lines = 0;

	vec_for_each(child, &function->children)
		nr_lines += (*child)->kind == PGO_LINE;
	add_word(out, function->name);
	add_word(out, nr_lines * writer->nr_copies);
	add_word(out, (uint32_t)function->children.count - nr_lines);
	vec_for_each(child, &function->children) {
		const struct pgo_node *node = *child;

		if (node->kind == PGO_LINE) {
			for (uint32_t i = 0; i < writer->nr_copies; i++)
				add_line(out, node, node->discriminator + i);
			continue;
		}
		add_word(out, node->offset << 16 | node->discriminator);
		add_function(writer, node);
	}
}

static int highest_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static struct hot_lines hot_lines(const struct writer *writer,
				  uint32_t millionths)
{
	double wanted = (double)writer->total * millionths / MILLION;
	struct hot_lines hot = { 0 };

	for (uint64_t sum = 0;
	     hot.nr_lines < writer->counts.count && (double)sum < wanted;
	     sum += hot.least_count)
		hot.least_count = writer->counts.items[hot.nr_lines++];
	return hot;
}

static void add_summary(const struct writer *writer)
{
	static const uint32_t cutoffs[] = { 10000,  100000, 200000, 300000,
					    400000, 500000, 600000, 700000,
					    800000, 900000, 950000, 990000,
					    999000, 999900, 999990, 999999 };
	const struct pgo_node *root = &writer->pgo->root;
	struct buf *out = writer->out;
	uint64_t highest_head = 0;

	vec_for_each(function, &root->children)
		highest_head = MAX(highest_head, pgo_head(*function));
	add_word(out, TAG_SUMMARY);
	add_counter(out, writer->total);
	add_counter(out, hot_lines(writer, 1).least_count);
	add_counter(out, highest_head);
	add_counter(out, writer->counts.count);
	add_counter(out, root->children.count);
	add_counter(out, ARRAY_SIZE(cutoffs));
	for (size_t i = 0; i < ARRAY_SIZE(cutoffs); i++) {
		struct hot_lines hot = hot_lines(writer, cutoffs[i]);

		add_word(out, cutoffs[i]);
		add_counter(out, hot.least_count);
		add_counter(out, hot.nr_lines);
	}
}

/* The last set stands for 99.9%. */
static void add_working_sets(const struct writer *writer)
{
	start_section(writer->out, TAG_WORKING_SETS);
	for (uint32_t i = 1; i <= NR_WORKING_SETS; i++) {
		struct hot_lines hot = hot_lines(
			writer, MIN(i * MILLION / NR_WORKING_SETS, 999000));

		add_word(writer->out, (uint32_t)hot.nr_lines);
		add_counter(writer->out, hot.least_count);
	}
}

static void add_names(const struct writer *writer)
{
	const struct profile *names = writer->pgo->names;
	struct buf *out = writer->out;

	start_section(out, TAG_NAMES);
	if (writer->version >= 3)
		add_word(out, 0); /* source files */
	add_word(out, profile_nr_strings(names));
	for (uint32_t i = 0; i < profile_nr_strings(names); i++) {
		const char *name = profile_string(names, i);
		uint32_t size = (uint32_t)strlen(name) + 1;

		/* Version 1 counts in words, and pads to one. */
		add_word(out, writer->version == 1 ? (size + 3) / 4 : size);
		buf_add(out, name, size);
		if (writer->version == 1)
			buf_add(out, "\0\0", -size % 4);
		if (writer->version >= 3)
			add_word(out, UNKNOWN_FILE);
	}
}

void pgo_gcov_write(const struct pgo *pgo, struct buf *out)
{
	unsigned int gcc = pgo->target.gcc_version;
	struct writer writer = { .pgo = pgo,
				 .out = out,
				 .version = 1 + (gcc >= 12) + (gcc >= 16),
				 .nr_copies = 1 };

	/* Else all but the first block of a line would count as never run. */
	if (gcc >= PGO_GCC_DISCRIMINATORS && gcc != pgo->target.built_by_gcc)
		writer.nr_copies = NR_GUESSED_DISCRIMINATORS;
	map_for_each(slot, &pgo->nodes) {
		const struct pgo_node *node = slot->pointer;

		if (node->kind == PGO_LINE) {
			vec_push(&writer.counts, node->count);
			writer.total += node->count;
		}
	}
	vec_sort(&writer.counts, highest_first);

	add_word(out, MAGIC);
	add_word(out, writer.version);
	add_word(out, 0);
	if (writer.version >= 3)
		add_summary(&writer);
	add_names(&writer);
	start_section(out, TAG_FUNCTIONS);
	add_word(out, (uint32_t)pgo->root.children.count);
	vec_for_each(function, &pgo->root.children) {
		add_counter(out, pgo_head(*function));
		if (writer.version >= 3)
			add_counter(out, 0); /* when it first ran */
		add_function(&writer, *function);
	}
	start_section(out, TAG_MODULES);
	add_word(out, 0);
	if (writer.version == 1)
		add_working_sets(&writer);
	vec_free(&writer.counts);
}
