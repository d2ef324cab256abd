// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Readable C++ and Rust names. Both manglings refer back to earlier parts, so a
 * short name can stand for an exponential one. libiberty bounds only its depth:
 * here its output is bounded, and so is each way to make it work in silence.
 */
#include "symbols/demangle.h"

#if WITH_DEMANGLE
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

/* Its header declares helpers of its own, one of them under a name of ours. */
#define HAVE_DECL_BASENAME 1
#define xmemdup libiberty_xmemdup
#include <libiberty/demangle.h>
#undef xmemdup

#include "util/text.h"

#define MAX_DEMANGLED 4096
#define MAX_CXX_NAME 1024 /* libiberty's own limit */
#define MAX_CXX_NODES 8192
#define MAX_CXX_BACKTRACKS 10
#define MAX_HASH_DIGITS 11
#define BASE_62 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct printer {
	struct buf *out;
	size_t limit;
	jmp_buf full;
};

static void print_part(const char *text, size_t size, void *context)
{
	struct printer *printer = context;

	if (size > printer->limit - printer->out->size)
		longjmp(printer->full, 1);
	buf_add(printer->out, text, size);
}

/* Prints @tree if there is one, else the Rust symbol @name. */
static bool print(struct buf *out, struct demangle_component *tree,
		  const char *name)
{
	struct printer printer = { .out = out,
				   .limit = out->size + MAX_DEMANGLED };

	if (setjmp(printer.full))
		return false;
	if (tree)
		return cplus_demangle_print_callback(DMGL_NO_OPTS, tree,
						     print_part, &printer);
	return rust_demangle_callback(name, DMGL_NO_OPTS, print_part, &printer);
}

/* Whether @at lies in the hash that tells crates apart: "Cs", digits, "_". */
static bool is_in_crate_hash(const char *name, const char *at)
{
	const char *end = at + strspn(at, BASE_62);

	for (; at > name && end - at <= MAX_HASH_DIGITS + 1; at--) {
		if (at[-1] == 'C' && *at == 's')
			return true;
	}
	return false;
}

/*
 * "FG" or "DG" starts a count of lifetimes, which is looped over even where
 * nothing is printed. A crate's hash may hold those letters by chance; it is not
 * shown, so they can be changed there. Returns false if a large count remains.
 */
static bool defuse_lifetimes(char *name)
{
	for (char *at = name + 1; (at = strchr(at, 'G')); at++) {
		size_t digits = strspn(at + 1, BASE_62);

		if ((at[-1] != 'F' && at[-1] != 'D') || digits <= 1 ||
		    at[digits + 1] != '_')
			continue;
		if (!is_in_crate_hash(name, at))
			return false;
		*at = '0';
	}
	return true;
}

static bool demangle_rust(struct buf *out, const char *name)
{
	AUTO_FREE char *copy = xstrdup(name);

	return (name[1] != 'R' || defuse_lifetimes(copy)) &&
	       print(out, NULL, copy);
}

/* In a conversion operator, each nested "T_I...E" is parsed twice. */
static bool backtracks_much(const char *name)
{
	const char *at = strstr(name, "cv");
	int count = 0;

	while (at && (at = strchr(at + 1, 'T'))) {
		const char *end = at + 1 + strspn(at + 1, "0123456789");

		count += end[0] == '_' && end[1] == 'I';
	}
	return count > MAX_CXX_BACKTRACKS;
}

struct tree_walk {
	const struct demangle_component *nodes, *end;
	size_t steps_left;
};

/*
 * The search for a parameter pack visits shared nodes once for each use. A
 * node of a kind that is newer than this list may hold anything, so only what
 * points at another node is followed.
 */
// NOLINTNEXTLINE(misc-no-recursion): the name's length bounds the depth.
static bool is_small(struct tree_walk *walk,
		     const struct demangle_component *node)
{
	if (node < walk->nodes || node >= walk->end)
		return true;
	if (!walk->steps_left--)
		return false;
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
		return true;
	case DEMANGLE_COMPONENT_CTOR:
		return is_small(walk, node->u.s_ctor.name);
	case DEMANGLE_COMPONENT_DTOR:
		return is_small(walk, node->u.s_dtor.name);
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		return is_small(walk, node->u.s_extended_operator.name);
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return is_small(walk, node->u.s_unary_num.sub);
	default:
		return is_small(walk, node->u.s_binary.left) &&
		       is_small(walk, node->u.s_binary.right);
	}
}

static bool demangle_cxx(struct buf *out, const char *name)
{
	struct tree_walk walk = { .steps_left = MAX_CXX_NODES };
	size_t length = strlen(name);
	struct demangle_component *tree;
	AUTO_FREE void *nodes = NULL;
	void *memory = NULL;

	if (length > MAX_CXX_NAME || backtracks_much(name))
		return false;
	tree = cplus_demangle_v3_components(name, DMGL_NO_OPTS, &memory);
	if (!tree)
		return false;
	nodes = memory;
	walk.nodes = nodes;
	walk.end = walk.nodes + 2 * length;
	return is_small(&walk, tree) && print(out, tree, name);
}

static bool demangle(struct buf *out, const char *name)
{
	size_t start = out->size;

	if (!text_starts_with(name, "_R") && !text_starts_with(name, "_Z"))
		return false;
	/* Rust first, since its older mangling is valid C++ too. */
	if (demangle_rust(out, name) && out->size > start)
		return true;
	buf_truncate(out, start);
	if (name[1] == 'Z' && demangle_cxx(out, name) && out->size > start)
		return true;
	buf_truncate(out, start);
	return false;
}
#endif

void demangle_add(struct buf *out, const char *name)
{
#if WITH_DEMANGLE
	if (demangle(out, name))
		return;
#endif
	buf_add_text(out, name);
}
