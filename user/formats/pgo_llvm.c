// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes LLVM's text format for sample profiles. */
#include <inttypes.h>

#include "formats/pgo.h"

/* NOLINTNEXTLINE(misc-no-recursion): as deep as inlining, which is bounded */
static void add_body(const struct pgo *pgo, const struct pgo_node *function,
		     int depth, struct buf *out)
{
	vec_for_each(child, &function->children) {
		const struct pgo_node *node = *child;

		buf_printf(out, "%*s%" PRIu32, depth, "", node->offset);
		if (node->discriminator)
			buf_printf(out, ".%" PRIu32, node->discriminator);
		if (node->kind == PGO_FUNCTION) {
			buf_printf(out, ": %s:%" PRIu64 "\n",
				   profile_string(pgo->names, node->name),
				   node->count);
			add_body(pgo, node, depth + 1, out);
			continue;
		}
		buf_printf(out, ": %" PRIu64, node->count);
		vec_for_each(target, &node->children)
			buf_printf(out, " %s:%" PRIu64,
				   profile_string(pgo->names, (*target)->name),
				   (*target)->count);
		buf_add_char(out, '\n');
	}
}

void pgo_llvm_write(const struct pgo *pgo, struct buf *out)
{
	vec_for_each(function, &pgo->root.children) {
		buf_printf(out, "%s:%" PRIu64 ":%" PRIu64 "\n",
			   profile_string(pgo->names, (*function)->name),
			   (*function)->count, pgo_head(*function));
		add_body(pgo, *function, 1, out);
	}
}
