// SPDX-License-Identifier: GPL-2.0-or-later
/* What a recorder remembers of names between profiles, and for how long. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "recorder/kernel_names.h"
#include "recorder/name_expiry.h"
#include "util/clock.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

static void learn(function_spans_t *spans, uint64_t offset, uint64_t function,
		  struct source_frame frame)
{
	const struct address_info info = { .origin = RULE_EH_FRAME,
					   .has_function = true,
					   .function_offset = function };

	function_spans_learn(spans, offset, &info, &frame, frame.name != NULL,
			     1);
}

static void test_only_what_lies_between_two_leaves_is_known(void **state)
{
	const struct source_frame f = { "f" }, g = { "g" }, unnamed = { 0 };
	const struct source_frame with_line = { "h", .line = 3 };
	AUTO_VEC function_spans_t spans = { 0 };

	learn(&spans, 130, 100, f);
	learn(&spans, 110, 100, f);
	learn(&spans, 150, 100, f);
	/* Two symbols under one FDE, as in a PLT. */
	learn(&spans, 170, 100, g);
	learn(&spans, 210, 200, unnamed);
	learn(&spans, 310, 300, unnamed);
	learn(&spans, 410, 400, with_line);
	learn(&spans, 420, 400, with_line);
	for (uint64_t at = 0; at < 500; at++) {
		const struct function_span *span =
			function_spans_find(&spans, at);

		if (at >= 110 && at <= 150)
			assert_ptr_equal(span->name, f.name);
		else
			assert_int_equal(span != NULL,
					 at == 170 || at == 210 || at == 310);
	}
}

static const char *add_string(struct dso *dso, const char *text)
{
	char *kept = xstrdup(text);

	map_add(&dso->strings, hash_bytes(text, strlen(text), 0))->pointer =
		kept;
	return kept;
}

static void add_address(struct dso_cache *cache, struct dso *dso,
			uint64_t offset, const char *name, uint64_t used_ns)
{
	const struct source_frame frame = { add_string(dso, name) };
	const struct symbolized_address address = {
		.used_ns = used_ns,
		.nr_frames = 1,
		.frames = xmemdup(&frame, sizeof(frame)),
	};

	map_put(&dso->addresses, offset, xmemdup(&address, sizeof(address)));
	dso->nr_counted_addresses++;
	cache->nr_addresses++;
}

static void test_unused_names_expire_unless_a_job_runs(void **state)
{
	CLEANUP(dso_cache_free) struct dso_cache cache = { 0 };
	struct dso *dso = xcalloc(1, sizeof(*dso));
	const struct symbolized_address *kept;

	map_put(&cache.by_id, 1, dso);
	vec_push(&cache.registered, dso);
	add_address(&cache, dso, 1, "rare", 1);
	add_address(&cache, dso, 2, "busy", 19 * MINUTE_NS);
	learn(&dso->spans, 110, 100,
	      (struct source_frame){ add_string(dso, "rare leaf") });
	learn(&dso->spans, 210, 200,
	      (struct source_frame){ add_string(dso, "busy leaf") });
	function_spans_find(&dso->spans, 210)->used_ns = 19 * MINUTE_NS;

	name_expiry_run(&cache, 20 * MINUTE_NS);
	assert_int_equal(dso->strings.count, 4);
	dso->pending_ns = UINT64_MAX;
	name_expiry_run(&cache, 20 * MINUTE_NS);
	assert_int_equal(cache.nr_addresses, 1);
	assert_int_equal(dso->strings.count, 2);
	assert_null(function_spans_find(&dso->spans, 110));
	assert_string_equal(function_spans_find(&dso->spans, 210)->name,
			    "busy leaf");
	kept = map_get(&dso->addresses, 2);
	assert_string_equal(kept->frames->name, "busy");

	/* Packed and new names then expire side by side. */
	add_address(&cache, dso, 3, "new", 29 * MINUTE_NS);
	add_address(&cache, dso, 4, "new and rare", 1);
	function_spans_find(&dso->spans, 210)->used_ns = 29 * MINUTE_NS;
	name_expiry_run(&cache, 30 * MINUTE_NS);
	assert_int_equal(dso->strings.count, 2);
	assert_null(map_get(&dso->addresses, 2));
	kept = map_get(&dso->addresses, 3);
	assert_string_equal(kept->frames->name, "new");
	assert_null(kept->frames->file);
	assert_string_equal(function_spans_find(&dso->spans, 210)->name,
			    "busy leaf");
}

static const char *kernel_answer;

static int kernel_symbol(struct backend *backend,
			 struct ehprof_kernel_name *request)
{
	memcpy(request->name, kernel_answer, strlen(kernel_answer) + 1);
	return 0;
}

static void test_only_the_kernels_own_names_are_remembered(void **state)
{
	static const char *const first[] = { "vfs_read+0x10/0x80",
					     "nf_hook+0x4/0x20 [nf_tables]",
					     "bpf_prog_1+0x8/0x40", "0xc0de" };
	static const struct backend_ops ops = { .kernel_symbol =
							kernel_symbol };
	CLEANUP(kernel_names_free) struct kernel_names names = { 0 };
	struct backend backend = { .ops = &ops };

	for (size_t i = 0; i < ARRAY_SIZE(first); i++) {
		struct ehprof_kernel_name request = { .address = i };

		kernel_answer = first[i];
		kernel_names_find(&names, &backend, &request);
		kernel_answer = "other+0x0/0x8 [later]";
		kernel_names_find(&names, &backend, &request);
		assert_string_equal(request.name, i ? kernel_answer : first[0]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_only_what_lies_between_two_leaves_is_known),
		cmocka_unit_test(test_unused_names_expire_unless_a_job_runs),
		cmocka_unit_test(
			test_only_the_kernels_own_names_are_remembered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
