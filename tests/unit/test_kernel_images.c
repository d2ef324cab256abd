// SPDX-License-Identifier: GPL-2.0-or-later
/* The mappings that describe the kernel this test runs on. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "symbols/kernel.h"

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

static struct profile_mapping mapping_at(struct profile *profile,
					 uint64_t address, const char *module)
{
	struct kernel_images *images = kernel_images_new(0);
	uint32_t index =
		kernel_images_mapping(images, profile, address, module);

	kernel_images_free(images);
	return profile->mappings.items[index];
}

static void test_kernel_code_is_placed_from_stext(void **state)
{
	uint64_t address = address_of(" T vfs_read\n");
	struct profile_mapping mapping;
	struct profile *profile;

	if (!address) {
		print_message(
			"the kernel hides its addresses from this user\n");
		skip();
	}
	profile = profile_new();
	mapping = mapping_at(profile, address, NULL);
	assert_string_equal(profile_string(profile, mapping.file),
			    "[kernel.kallsyms]_stext");
	assert_true(mapping.start == address_of(" _stext\n"));
	assert_true(address < mapping.limit);
	profile_free(profile);
}

static void test_unknown_code_gets_no_build_id(void **state)
{
	AUTO_PROFILE struct profile *profile = profile_new();
	const char *modules[] = { NULL, "no_such_module" };

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		struct profile_mapping mapping =
			mapping_at(profile, 0x1000, modules[i]);

		assert_string_equal(profile_string(profile, mapping.file),
				    "[kernel]");
		assert_int_equal(mapping.build_id, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_kernel_code_is_placed_from_stext),
		cmocka_unit_test(test_unknown_code_gets_no_build_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
