// SPDX-License-Identifier: GPL-2.0-or-later
/* Demangling of real names, and of names that are built to take for ever. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "symbols/demangle.h"

static void expect(const char *name, const char *readable)
{
	AUTO_BUF struct buf out = { 0 };

	buf_add_char(&out, '>');
	demangle_add(&out, name);
	assert_string_equal(out.data + 1, WITH_DEMANGLE ? readable : name);
}

static void test_cxx_loses_its_parameters(void **state)
{
	expect("_ZN2ns4Type3runEPKci", "ns::Type::run");
	expect("_ZN2ns4TypeC2Ev.cold", "ns::Type::Type");
	expect("_Z3maxIiET_S0_S0_", "max<int>");
	expect("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()");
	expect("_ZZ1fIJicEEvDpT_ENKUlvE_clEv",
	       "f<int, char>(int, char)::{lambda()#1}::operator()");
}

static void test_rust_loses_its_hash(void **state)
{
	expect("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
	expect("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123",
	       "core::fmt::write");
	expect("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
	expect("_RNvCsaDGcdefghij_7mycrate3foo", "mycrate::foo");
}

static void test_other_names_stay(void **state)
{
	static const char *const names[] = { "main", "_",      "_Z",
					     "_R",   "_Z9abc", "_Read" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		expect(names[i], names[i]);
}

/* Template arguments of which each holds the one before it twice. */
static void add_doubling(struct buf *name)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	buf_add_text(name, "1aIiiE");
	for (int i = 2; i < 36; i++)
		buf_printf(name, "S1_IS%c_S%c_S%c_E", digits[i], digits[i],
			   digits[i]);
}

static void test_exponential_output_is_refused(void **state)
{
	AUTO_BUF struct buf name = { 0 };

	buf_add_text(&name, "_Z1fI1bI");
	add_doubling(&name);
	buf_add_text(&name, "EEvv");
	expect(name.data, name.data);
}

static void test_exponential_search_for_a_pack_is_refused(void **state)
{
	AUTO_BUF struct buf name = { 0 };

	buf_add_text(&name, "_Z1fIDp1bI");
	add_doubling(&name);
	buf_add_text(&name, "EEvv");
	expect(name.data, name.data);
}

static void test_exponential_parse_is_refused(void **state)
{
	AUTO_BUF struct buf name = { 0 };

	buf_add_text(&name, "_ZN1acv");
	for (int i = 0; i < 60; i++)
		buf_add_text(&name, "T_I");
	buf_add_text(&name, "i");
	for (int i = 0; i < 60; i++)
		buf_add_text(&name, "E");
	expect(name.data, name.data);
}

static void test_endless_lifetimes_are_refused(void **state)
{
	const char *name = "_RNvMINvC1a1bFGZZZZZZZZZZ_EuEu1c";

	expect(name, name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cxx_loses_its_parameters),
		cmocka_unit_test(test_rust_loses_its_hash),
		cmocka_unit_test(test_other_names_stay),
		cmocka_unit_test(test_exponential_output_is_refused),
		cmocka_unit_test(test_exponential_search_for_a_pack_is_refused),
		cmocka_unit_test(test_exponential_parse_is_refused),
		cmocka_unit_test(test_endless_lifetimes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
