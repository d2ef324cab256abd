// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader's containers, and its handling of text and of option values. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "util/map.h"
#include "util/options.h"
#include "util/text.h"

static void test_a_map_agrees_with_an_array(void **state)
{
	AUTO_MAP struct map map = { 0 };
	uintptr_t truth[300] = { 0 };
	unsigned int seed = 1;
	size_t count = 0;

	for (uintptr_t step = 1; step < 50000; step++) {
		size_t key = (size_t)rand_r(&seed) % ARRAY_SIZE(truth);

		assert_int_equal(map_get_number(&map, key), truth[key]);
		count -= truth[key] != 0;
		truth[key] = rand_r(&seed) % 3 ? step : 0;
		count += truth[key] != 0;
		if (truth[key])
			map_put_number(&map, key, step);
		else
			map_remove(&map, key);
		assert_int_equal(map.count, count);
	}
}

static void check_text(void (*add)(struct buf *, const char *),
		       const char *text, const char *expected)
{
	AUTO_BUF struct buf out = { 0 };

	add(&out, text);
	assert_string_equal(buf_text(&out), expected);
}

static void test_hostile_names_stay_text(void **state)
{
	check_text(text_add_printable, "a\033[2J\n\xff\xc2\x9b\xc3\xa9",
		   "a\\x1b[2J\\x0a\\xff\\u009b\xc3\xa9");
	check_text(text_add_printable, "\xc0\x80\xed\xa0\x80\xe2",
		   "\\xc0\\x80\\xed\\xa0\\x80\\xe2");
	check_text(text_add_json, "</script>\"\\\xff",
		   "\"\\u003c/script>\\\"\\\\\\\\xff\"");
	check_text(text_add_html, "<a b='&'>", "&#60;a b=&#39;&#38;&#39;&#62;");
}

static uint64_t duration_or_zero(const char *text)
{
	uint64_t ns = 0;

	error_free(parse_duration("-d", text, &ns));
	return ns;
}

static void test_durations_and_sizes_take_units(void **state)
{
	static const char *const refused[] = {
		"", "0", "-1", "nan", "1e3", "5x"
	};
	uint64_t size;

	assert_int_equal(duration_or_zero("0.5"), 500000000);
	assert_int_equal(duration_or_zero("2M"), 120000000000);
	assert_int_equal(duration_or_zero("250 ms"), 250000000);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_int_equal(duration_or_zero(refused[i]), 0);
	assert_null(parse_size("cap", "1.5mib", 0, UINT32_MAX, &size));
	assert_int_equal(size, 3 << 19);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_map_agrees_with_an_array),
		cmocka_unit_test(test_hostile_names_stay_text),
		cmocka_unit_test(test_durations_and_sizes_take_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
