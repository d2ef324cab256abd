// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Feeds any bytes to the importers. What they accept must pass through every
 * exporter, and keep its stacks through pprof and through a merge. The same bytes
 * also serve as a typed time and as a pattern.
 */
#include <assert.h>

#include "formats/profile_write.h"
#include "formats/pgo.h"
#include "formats/format_readers.h"
#include "formats/format_writers.h"
#include "formats/profile_read.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/name_pattern.h"
#include "profile/prune.h"
#include "profile/time_range.h"
#include "profile/unnamed_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool succeeds(struct error *err)
{
	bool success = !err;

	error_free(err);
	return success;
}

static void check_same_stacks(const struct profile *a, const struct profile *b)
{
	AUTO_BUF struct buf one = { 0 }, other = { 0 };

	error_free(profile_write(FORMAT_FOLDED, a, &one));
	error_free(profile_write(FORMAT_FOLDED, b, &other));
	assert(!strcmp(buf_text(&one), buf_text(&other)));
}

static void check_copies(const struct profile *profile)
{
	AUTO_PROFILE struct profile *again = NULL, *copy = profile_new();
	CLEANUP(filter_free) struct filter filter = { 0 };
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_FREE bool *keep = NULL;
	bool copied;

	copied = succeeds(pprof_write(profile, &bytes)) &&
		 succeeds(profile_read_bytes(bytes.data, bytes.size, &again)) &&
		 succeeds(profile_merge(copy, profile, NULL));
	assert(copied);
	assert(profile_total(again, 0) == profile_total(profile, 0));
	check_same_stacks(profile, copy);

	error_free(filter_add(&filter, FILTER_PROCESS, "*a*"));
	error_free(filter_add(&filter, FILTER_IGNORE, "b"));
	keep = filter_apply(&filter, again);
	error_free(profile_merge(copy, again, keep));
}

static void export_all(const struct profile *profile)
{
	static const char *const keys[] = { "process", "thread", "binary",
					    "pid" };
	struct view view = view_of(profile);
	CLEANUP(pgo_free) struct pgo pgo;
	AUTO_BUF struct buf out = { 0 };

	error_free(profile_write(FORMAT_TEXT, profile, &out));
	error_free(profile_write(FORMAT_HTML, profile, &out));
	error_free(profile_write(FORMAT_FIREFOX, profile, &out));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		error_free(
			group_report_write(&view, keys[i], BY_SELF, 0, &out));
	error_free(call_report_write(&view, "main", 0, &out));
	if (succeeds(pgo_init(&pgo, profile, profile->mappings.count > 1,
			      &(struct pgo_target){ PGO_GCC, 16 }))) {
		pgo_llvm_write(&pgo, &out);
		pgo_gcov_write(&pgo, &out);
	}
}

/* Each of these changes @profile. */
static void cut_and_compare(struct profile *profile)
{
	AUTO_FREE bool *keep =
		xcalloc(profile->samples.count + 1, sizeof(bool));
	int64_t total = profile_total(profile, 0);
	AUTO_PROFILE struct profile *both = NULL;
	struct time_range range;

	prune_kernel(profile);
	assert(profile_total(profile, 0) == total);
	both = profile_compare(profile, profile, 0);
	free(unnamed_code_reconcile(both));
	if (!succeeds(profile_time_span(profile, &range)))
		return;
	range.since_ns += (range.until_ns - range.since_ns) / 3;
	range.until_ns -= (range.until_ns - range.since_ns) / 2;
	if (succeeds(profile_cut_to_range(profile, range, keep)))
		export_all(profile);
}

/* Here no spare byte follows @text, and a bad line does not end the reading. */
static void read_leniently(struct span text)
{
	static const struct read_options opts = { .skips_bad_lines = true };
	struct import import = { &opts, profile_new() };

	if (legacy_cpu_detect(text))
		error_free(legacy_cpu_read(&import, text));
	else if (legacy_text_detect(text))
		error_free(legacy_text_read(&import, text));
	else if (perf_script_detect(text))
		error_free(perf_script_read(&import, text));
	else
		error_free(folded_read(&import, text));
	profile_free(import.profile);
	buf_free(&import.notes);
}

static void read_as_words(const char *text)
{
	static const struct time_range span = { INT64_C(1777896180000000000),
						INT64_C(1777999990000000000) };
	CLEANUP(name_pattern_free_at)
	struct name_pattern *pattern = name_pattern_new(text);
	struct typed_time time, none = { TIME_NOT_GIVEN };
	struct time_range range;
	uint64_t steps = 0;
	bool chose_day;

	if (pattern)
		name_pattern_matches(pattern, text, strlen(text), &steps);
	if (!succeeds(typed_time_parse("since", text, &time)))
		return;
	error_free(typed_range_resolve(&time, &time, span, &range, &chose_day));
	if (succeeds(typed_range_resolve(&time, &none, span, &range,
					 &chose_day)))
		free(time_range_text(range, span));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *words = xstrndup((const char *)data, MIN(size, 200));
	AUTO_PROFILE struct profile *profile = NULL;

	if (succeeds(profile_read_bytes(data, size, &profile))) {
		check_copies(profile);
		export_all(profile);
		cut_and_compare(profile);
	}
	read_leniently(
		(struct span){ (const char *)data, (const char *)data + size });
	read_as_words(words);
	return 0;
}
