// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes version 2 of GCC's AutoFDO format, in this machine's byte order. */
#include "export/pgo.h"

#define MAGIC 0x67636461
#define VERSION 2
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define INDIRECT_CALL_TARGET 7

static void add_word(struct buf *out, uint32_t word)
{
	buf_add(out, &word, sizeof(word));
}

static void add_counter(struct buf *out, uint64_t counter)
{
	add_word(out, (uint32_t)counter);
	add_word(out, (uint32_t)(counter >> 32));
}

/* GCC does not read a section's length. */
static void start_section(struct buf *out, uint32_t tag, size_t nr_entries)
{
	add_word(out, tag);
	add_word(out, 0);
	add_word(out, (uint32_t)nr_entries);
}

static void add_line(struct buf *out, const struct pgo_node *line)
{
	add_word(out, (uint32_t)line->children.count);
	add_counter(out, line->count);
	vec_for_each(target, &line->children) {
		add_word(out, INDIRECT_CALL_TARGET);
		add_counter(out, (*target)->name);
		add_counter(out, (*target)->count);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as inlining, which is bounded */
static void add_function(struct buf *out, const struct pgo_node *function)
{
	uint32_t nr_lines = 0;

	vec_for_each(child, &function->children)
		nr_lines += (*child)->kind == PGO_LINE;
	add_word(out, function->name);
	add_word(out, nr_lines);
	add_word(out, (uint32_t)function->children.count - nr_lines);
	vec_for_each(child, &function->children) {
		add_word(out, (*child)->offset << 16);
		if ((*child)->kind == PGO_LINE)
			add_line(out, *child);
		else
			add_function(out, *child);
	}
}

void gcov_write(const struct pgo *pgo, struct buf *out)
{
	add_word(out, MAGIC);
	add_word(out, VERSION);
	add_word(out, 0);

	start_section(out, TAG_NAMES, profile_nr_strings(pgo->names));
	for (uint32_t i = 0; i < profile_nr_strings(pgo->names); i++) {
		const char *name = profile_string(pgo->names, i);

		add_word(out, (uint32_t)strlen(name) + 1);
		buf_add(out, name, strlen(name) + 1);
	}
	start_section(out, TAG_FUNCTIONS, pgo->root.children.count);
	vec_for_each(function, &pgo->root.children) {
		add_counter(out, pgo_head(*function));
		add_function(out, *function);
	}
	start_section(out, TAG_MODULES, 0);
}
