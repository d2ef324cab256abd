// SPDX-License-Identifier: GPL-2.0-or-later
/* The mappings that describe the kernel this test runs on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "symbols/kernel_mappings.h"

static uint64_t address_of(const char *line_end)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t address = 0;
	char line[1024];

	if (!symbols)
		return 0;
	while (!address && fgets(line, sizeof(line), symbols)) {
		if (strstr(line, line_end))
			address = strtoull(line, NULL, 16);
	}
	fclose(symbols);
	return address;
}

struct placed {
	struct profile_mapping mapping;
	struct profile_location location;
	const char *file;
};

static struct placed place(struct profile *profile, uint64_t schedule,
			   uint64_t address, const char *symbol)
{
	struct kernel_mappings *images =
		kernel_mappings_new(&(struct ehprof_kernel_anchor){ schedule });
	AUTO_FREE char *text = xstrdup(symbol);
	uint32_t index =
		kernel_mappings_location(images, profile, address, text, true);
	struct placed placed = { .location = profile->locations.items[index] };

	kernel_mappings_free(images);
	placed.mapping = profile->mappings.items[placed.location.mapping];
	placed.file = profile_string(profile, placed.mapping.file);
	assert_true(placed.mapping.start == 0);
	assert_true(placed.location.address < placed.mapping.limit);
	assert_true(placed.mapping.limit <= KERNEL_OFFSET_LIMIT);
	return placed;
}

static void test_kernel_code_is_an_offset_from_a_symbol(void **state)
{
	AUTO_PROFILE struct profile *profile = profile_new();
	const uint64_t schedule = 0xffffffff9b000000;
	uint64_t start = address_of(" _stext\n");
	struct placed placed = place(
		profile, schedule, (start ? start : schedule - 0x2000) + 0x1000,
		"vfs_read+0x10/0x200");

	assert_string_equal(placed.file, start ? "[kernel.kallsyms]_stext" :
						 "[kernel.kallsyms]schedule");
	assert_int_equal(placed.location.address, start ? 0x1000 : 0x7fff000);
}

static void test_other_code_tells_nothing_of_its_place(void **state)
{
	static const struct {
		const char *symbol;
		uint64_t offset;
		bool is_named;
	} cases[] = {
		{ "0xffffffffc0001234", 0, false },
		{ "bpf_prog_6deef7357e7b4530_filter+0x12/0x40", 0x12, true },
		{ "bpf_trampoline_6442450944+0x8/0x40", 0x8, true },
		{ "ftrace_trampoline+0x9/0x100 [__builtin__ftrace]", 0x9,
		  true },
		{ "work+0x20/0x40 [no_such_module]", 0x20, true },
	};
	AUTO_PROFILE struct profile *profile = profile_new();
	uint64_t start = address_of(" _stext\n");

	/* As near to the kernel as generated code can lie. */
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct placed placed = place(profile, start + 1,
					     start + (48 << 20),
					     cases[i].symbol);

		assert_string_equal(placed.file, "[kernel]");
		assert_int_equal(placed.mapping.build_id, 0);
		assert_int_equal(placed.location.address, cases[i].offset);
		assert_int_equal(placed.location.nr_lines, cases[i].is_named);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_kernel_code_is_an_offset_from_a_symbol),
		cmocka_unit_test(test_other_code_tells_nothing_of_its_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
