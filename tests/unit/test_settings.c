// SPDX-License-Identifier: GPL-2.0-or-later
/* What the service's settings hand to the recorder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "service/config/config.h"

static void test_warnings_about_symbols_cannot_flood_the_log(void **state)
{
	struct sample_label flag = { "output-dir", "unused" };
	const struct config_source source = { .flags = { &flag, 1, 1 } };
	CLEANUP(config_put_at) struct config *config = NULL;
	AUTO_CLOSE int terminal = dup(STDERR_FILENO);
	FILE *log = tmpfile();
	char line[256] = "";
	int count = 0;

	assert_null(config_load(&source, &config));
	dup2(fileno(log), STDERR_FILENO);
	for (int i = 0; i < 200; i++)
		config->capture.symbols.warn(error_new("file %d", i / 2), NULL);
	dup2(terminal, STDERR_FILENO);
	fseek(log, 0, SEEK_SET);
	while (fgets(line, sizeof(line), log))
		count++;
	fclose(log);
	assert_int_equal(count, 20);
	assert_non_null(strstr(line, "error=\"file 19\""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_warnings_about_symbols_cannot_flood_the_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
