// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Feeds any bytes to the importers. What they accept must pass through every
 * exporter, and keep its stacks through pprof and through a merge.
 */
#include <assert.h>

#include "formats/profile_write.h"
#include "formats/pgo.h"
#include "formats/format_writers.h"
#include "formats/profile_read.h"
#include "profile/filter.h"
#include "profile/merge.h"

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
	CLEANUP(pgo_free) struct pgo pgo;
	AUTO_BUF struct buf out = { 0 };

	error_free(profile_write(FORMAT_TEXT, profile, &out));
	error_free(profile_write(FORMAT_HTML, profile, &out));
	if (succeeds(pgo_init(&pgo, profile, profile->mappings.count > 1,
			      &(struct pgo_target){ PGO_GCC, 16 }))) {
		pgo_llvm_write(&pgo, &out);
		pgo_gcov_write(&pgo, &out);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_PROFILE struct profile *profile = NULL;

	if (succeeds(profile_read_bytes(data, size, &profile))) {
		check_copies(profile);
		export_all(profile);
	}
	return 0;
}
