// SPDX-License-Identifier: GPL-2.0-or-later
/* Says what ehprof symbolize named, and why the rest stays unnamed. */
#include "cmd/symbolize_summary.h"

#include <stdio.h>

#include "symbols/kernel_mappings.h"
#include "util/text.h"

#define MAX_LISTED_FILES 8

static void add_unnamed(struct buf *out, const struct sampled_build *build)
{
	buf_printf(out, "%8zu  ", build->nr_unnamed);
	text_add_printable(out, build->file);
	if (build->found) {
		buf_add_text(
			out,
			": no symbol there; it needs its debug file. The best match is ");
		text_add_printable(out, build->found);
	} else if (*build->identity) {
		buf_add_text(out, ": found no file with the id ");
		text_add_printable(out, build->identity);
	} else if (text_starts_with(build->file, KERNEL_MODULE_FILE)) {
		buf_add_text(
			out,
			": the profile has no id for it, as /lib/modules lacked the file that was loaded");
	} else {
		buf_add_text(out,
			     ": the profile has no id to find its file by");
	}
	buf_add_char(out, '\n');
}

static void add_unmatched(struct buf *out, struct debug_dir_index *dir_index)
{
	size_t count = 0;

	vec_for_each(file, &dir_index->files) {
		if (file->is_explained ||
		    (!file->is_packed_module && (!debug_dir_index_read(file) ||
						 file->summary->is_split)) ||
		    count++ >= MAX_LISTED_FILES)
			continue;
		if (count == 1)
			buf_add_text(
				out,
				"Refused, as they match nothing in the profile:\n");
		buf_add_text(out, "  ");
		text_add_printable(out, file->path);
		buf_add_char(out, '\n');
	}
	if (count > MAX_LISTED_FILES)
		buf_printf(out, "  and %zu more\n", count - MAX_LISTED_FILES);
}

static int most_unnamed_first(const void *left, const void *right)
{
	const struct sampled_build *a = *(struct sampled_build *const *)left;
	const struct sampled_build *b = *(struct sampled_build *const *)right;

	if (a->nr_unnamed != b->nr_unnamed)
		return COMPARE(b->nr_unnamed, a->nr_unnamed);
	return strcmp(a->file, b->file);
}

void symbolize_summary_print(struct profile_symbolizer *symbolizer,
			     struct debug_dir_index *dir_index)
{
	size_t total = 0, unnamed = 0, improved = 0;
	AUTO_BUF struct buf out = { 0 };

	vec_sort(&symbolizer->builds, most_unnamed_first);
	vec_for_each(build, &symbolizer->builds) {
		total += (*build)->nr_addresses;
		unnamed += (*build)->nr_unnamed;
		improved += (*build)->nr_improved;
	}
	buf_printf(&out, "Named %zu of %zu addresses", improved, total);
	if (total - unnamed > improved)
		buf_printf(&out, "; %zu keep the names they had",
			   total - unnamed - improved);
	buf_add_text(&out, unnamed ? ". Still unnamed:\n" : ".\n");
	vec_for_each(build, &symbolizer->builds) {
		if ((*build)->nr_unnamed)
			add_unnamed(&out, *build);
	}
	/* Nobody expects all of a build tree to match. */
	if (unnamed && debug_dir_index_is_small(dir_index))
		add_unmatched(&out, dir_index);
	fputs(out.data, stderr);
}
