// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes coverage as text or JSON, with the flags that would fix it. */
#include <inttypes.h>

#include "check/coverage.h"
#include "util/text.h"

#define SMALL_GAP_BYTES 256
#define MAX_ADVICE 4

static const char *const origin_keys[NR_RULE_ORIGINS] = {
	[RULE_NONE] = "none",
	[RULE_EH_FRAME] = "eh_frame",
	[RULE_DEBUG_FRAME] = "debug_frame",
	[RULE_EXIDX] = "exidx",
	[RULE_GO] = "go",
	[RULE_STUB] = "stub",
	[RULE_DERIVED] = "derived",
};

struct advice {
	const char *id, *text, *detail; /* @detail may be NULL */
};

static double share(const struct coverage *file, uint64_t bytes)
{
	return file->code_bytes ? (double)bytes / (double)file->code_bytes : 0;
}

/* .ARM.exidx holds only at calls, so it cannot unwind an innermost frame. */
static uint64_t uncovered_bytes(const struct coverage *file)
{
	return file->bytes[RULE_NONE] + file->bytes[RULE_EXIDX];
}

static uint64_t untabled_bytes(const struct coverage *file)
{
	return uncovered_bytes(file) + file->bytes[RULE_DERIVED];
}

static bool is_large(const struct coverage *file, uint64_t gap_bytes)
{
	return gap_bytes > SMALL_GAP_BYTES &&
	       share(file, gap_bytes) > 1 - GOOD_SHARE;
}

static size_t advise(const struct coverage *file, struct advice out[MAX_ADVICE])
{
	size_t count = 0;

	if (file->problem)
		return 0;
	if (is_large(file, untabled_bytes(file)))
		out[count++] = (struct advice){
			"unwind-tables",
			file->isa == EHPROF_ISA_ARM ?
				"compile with -g and strip with --keep-section=.debug_frame" :
				"compile with -fasynchronous-unwind-tables, and do not strip .eh_frame"
		};
	if (is_large(file, uncovered_bytes(file)) && file->not_derived)
		out[count++] = (struct advice){
			"not-derived",
			"no rules were derived for the code without tables",
			file->not_derived
		};
	if (coverage_lacks_names(file))
		out[count++] = (struct advice){
			"symbols",
			"install its debug package, or link without -s and strip with --strip-debug only"
		};
	if (coverage_lacks_names(file) && !*file->build_id)
		out[count++] = (struct advice){
			"build-id",
			"link with -Wl,--build-id, so that its debug file can be found"
		};
	return count;
}

static char *advice_text(const struct advice *advice)
{
	if (advice->detail)
		return xasprintf("%s: %s", advice->text, advice->detail);
	return xstrdup(advice->text);
}

static void write_row(const struct coverage *file, struct buf *out)
{
	if (file->problem)
		buf_printf(out, "%9s %7s %7s %7s  ", "-", "-", "-", "-");
	else
		buf_printf(out, "%9" PRIu64 " %6.1f%% %6.1f%% %6.1f%%  ",
			   (file->code_bytes + 1023) / 1024,
			   100 * share(file,
				       file->code_bytes - untabled_bytes(file)),
			   100 * share(file, file->bytes[RULE_DERIVED]),
			   100 * file->named_share);
	text_add_printable(out, file->path);
	if (file->problem) {
		buf_add_text(out, ": ");
		text_add_printable(out, file->problem);
	}
	buf_add_char(out, '\n');
}

static bool needs(const struct coverage *file, const struct advice *wanted)
{
	struct advice advice[MAX_ADVICE];
	size_t count = advise(file, advice);

	for (size_t i = 0; i < count; i++)
		if (advice[i].text == wanted->text &&
		    advice[i].detail == wanted->detail)
			return true;
	return false;
}

/* Gives each piece of advice once, with the files that need it. */
static void write_advice(const struct coverages *all,
			 const struct coverage *first,
			 const struct advice *advice, struct buf *out)
{
	AUTO_FREE char *text = advice_text(advice);

	vec_for_each(file, &all->list)
		if (file < first && needs(file, advice))
			return;
	buf_printf(out, "\n%s: %s\n", advice->id, text);
	vec_for_each(file, &all->list) {
		if (!needs(file, advice))
			continue;
		buf_add_text(out, "  ");
		text_add_printable(out, file->path);
		buf_add_char(out, '\n');
	}
}

static void write_packages(const struct coverages *all, struct buf *out)
{
	bool has_dbgsym = false;

	buf_printf(out, "\nTo install their debug packages:\n  %s",
		   all->install_command);
	vec_for_each(file, &all->list) {
		const struct coverage *first = all->list.items;

		if (!file->debug_package)
			continue;
		while (strcmp(first->debug_package ?: "",
			      file->debug_package) != 0)
			first++;
		if (first == file)
			buf_printf(out, " %s", file->debug_package);
		has_dbgsym |= text_ends_with(file->debug_package, "-dbgsym");
	}
	buf_add_char(out, '\n');
	if (has_dbgsym)
		buf_add_text(
			out,
			"Those that end in -dbgsym are in an archive of their own: debian-debug, or Ubuntu's ddebs.\n");
}

void coverages_write_text(const struct coverages *all, struct buf *out)
{
	buf_add_text(out, " CODE KiB  TABLES DERIVED   NAMED  FILE\n");
	vec_for_each(file, &all->list)
		write_row(file, out);
	vec_for_each(file, &all->list) {
		struct advice advice[MAX_ADVICE];
		size_t count = advise(file, advice);

		for (size_t i = 0; i < count; i++)
			write_advice(all, file, &advice[i], out);
	}
	if (all->install_command)
		write_packages(all, out);
}

static void write_measures(const struct coverage *file, struct buf *out)
{
	struct advice advice[MAX_ADVICE];
	size_t count = advise(file, advice);

	buf_printf(out,
		   ", \"build_id\": \"%s\", \"code_bytes\": %" PRIu64
		   ", \"named_share\": %.4f,\n   \"unwind_bytes\": {",
		   file->build_id, file->code_bytes, file->named_share);
	for (size_t i = 0; i < NR_RULE_ORIGINS; i++)
		buf_printf(out, "%s\"%s\": %" PRIu64, i ? ", " : "",
			   origin_keys[i], file->bytes[i]);
	buf_add_text(out, "},\n   \"advice\": {");
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *text = advice_text(&advice[i]);

		buf_printf(out, "%s\"%s\": ", i ? ", " : "", advice[i].id);
		text_add_json(out, text);
	}
	buf_add_char(out, '}');
	if (file->debug_package)
		buf_printf(out, ", \"debug_package\": \"%s\"",
			   file->debug_package);
}

void coverages_write_json(const struct coverages *all, struct buf *out)
{
	buf_add_text(out, "{\"files\": [");
	vec_for_each(file, &all->list) {
		buf_printf(out, "%s\n  {\"path\": ",
			   file == all->list.items ? "" : ",");
		text_add_json(out, file->path);
		if (file->problem) {
			buf_add_text(out, ", \"error\": ");
			text_add_json(out, file->problem);
		} else {
			write_measures(file, out);
		}
		buf_add_char(out, '}');
	}
	buf_add_text(out, "\n]}\n");
}
