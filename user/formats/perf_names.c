// SPDX-License-Identifier: GPL-2.0-or-later
/* Finishes the demangling that a build of perf left undone. */
#include "formats/perf_names.h"

#include "symbols/demangle.h"
#include "util/text.h"

#define HASH_MARK "::h"
#define HASH_DIGITS 16

static bool ends_in_rust_hash(const char *symbol)
{
	size_t size = strlen(symbol), tail = strlen(HASH_MARK) + HASH_DIGITS;

	return size > tail &&
	       text_starts_with(symbol + size - tail, HASH_MARK) &&
	       strspn(symbol + size - HASH_DIGITS, "0123456789abcdef") ==
		       HASH_DIGITS;
}

/*
 * A perf that takes Rust for C++ leaves its escapes, and a hash that differs in
 * every build. Such a name is mangled again, so that it can be demangled properly.
 */
static bool add_rust_name(struct buf *out, const char *symbol)
{
	AUTO_BUF struct buf mangled = { 0 }, plain = { 0 };

	buf_add_text(&mangled, "_ZN");
	for (const char *at = symbol, *end; at; at = end ? end + 2 : NULL) {
		size_t size;

		end = strstr(at, "::");
		size = end ? (size_t)(end - at) : strlen(at);
		buf_printf(&mangled, "%zu", size);
		buf_add(&mangled, at, size);
	}
	buf_add_char(&mangled, 'E');
	demangle_add(&plain, mangled.data);
	if (!strcmp(plain.data, mangled.data))
		return false;
	buf_add_text(out, plain.data);
	return true;
}

void perf_name_add(struct buf *out, const char *symbol)
{
	if (!ends_in_rust_hash(symbol) || !add_rust_name(out, symbol))
		demangle_add(out, symbol);
}
