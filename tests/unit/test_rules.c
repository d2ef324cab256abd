// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's rules, for a process of which a part can no longer be known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "service/labels/filter_rules.h"

#define NO_UNIT (1U << FIELD_UNIT)

static const char *const fields[NR_FIELDS] = {
	[FIELD_SERVICE] = "app", [FIELD_EXECUTABLE] = "/opt/app",
	[FIELD_CONTAINER] = "",	 [FIELD_UNIT] = "",
	[FIELD_CGROUP] = "",	 [FIELD_COMM] = "app",
	[FIELD_PID] = "7",
};

static const struct rule exclude_unit = { RULE_EXCLUDE, FIELD_UNIT, "b*" };
static const struct rule include_unit = { RULE_INCLUDE, FIELD_UNIT, "b*" };
static const struct rule rename_unit = { RULE_RENAME, FIELD_UNIT, "b*", "b" };
static const struct rule exclude_app = { RULE_EXCLUDE, FIELD_COMM, "app" };
static const struct rule include_app = { RULE_INCLUDE, FIELD_COMM, "app" };
static const struct rule rename_app = { RULE_RENAME, FIELD_COMM, "app", "a" };

static enum rule_outcome apply(struct rule first, struct rule second,
			       uint32_t unknown)
{
	const struct rule rules[] = { first, second };
	const char *service;

	return filter_rules_apply(rules, 2, fields, unknown, &service);
}

static void test_rule_on_an_unknown_field_leaves_it_undecided(void **state)
{
	assert_int_equal(apply(exclude_unit, include_app, 0), RULES_KEEP);
	assert_int_equal(apply(exclude_unit, include_app, NO_UNIT),
			 RULES_UNDECIDED);
	assert_int_equal(apply(include_unit, rename_app, 0), RULES_EXCLUDE);
	assert_int_equal(apply(include_unit, rename_app, NO_UNIT),
			 RULES_UNDECIDED);
	assert_int_equal(apply(rename_unit, rename_app, NO_UNIT),
			 RULES_UNDECIDED);
}

static void test_known_fields_decide_where_they_can(void **state)
{
	assert_int_equal(apply(exclude_unit, exclude_app, NO_UNIT),
			 RULES_EXCLUDE);
	assert_int_equal(apply(include_unit, include_app, NO_UNIT), RULES_KEEP);
	assert_int_equal(apply(rename_app, rename_unit, NO_UNIT), RULES_KEEP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_rule_on_an_unknown_field_leaves_it_undecided),
		cmocka_unit_test(test_known_fields_decide_where_they_can),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
