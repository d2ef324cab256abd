// SPDX-License-Identifier: GPL-2.0-or-later
/* Names for the addresses of one object, from every source that it has. */
#include "symbols/symbols.h"

#include "symbols/demangle.h"
#include "symbols/extent.h"
#include "symbols/plt.h"
#include "symbols/symtab.h"

struct symbols {
	struct object *obj;
	struct symtab *full, *exported;

	/* What the last lookup lent. */
	struct source_frame frame;
	struct buf symbol, text;
};

struct error *symbols_new(struct object *obj, pid_t pid,
			  const struct symbols_options *opts,
			  struct symbols **out)
{
	struct symbols *syms = xcalloc(1, sizeof(*syms));

	syms->obj = obj;
	syms->full = symtab_new(obj, SHT_SYMTAB);
	if (!syms->full)
		syms->exported = symtab_new(obj, SHT_DYNSYM);
	*out = syms;
	return NULL;
}

void symbols_free(struct symbols *syms)
{
	if (!syms)
		return;
	symbols_trim(syms);
	symtab_free(syms->full);
	symtab_free(syms->exported);
	free(syms);
}

void symbols_trim(struct symbols *syms)
{
	buf_free(&syms->symbol);
	buf_free(&syms->text);
}

size_t symbols_footprint(const struct symbols *syms)
{
	return sizeof(*syms) + symtab_footprint(syms->full) +
	       symtab_footprint(syms->exported);
}

static bool find_sized(struct symbols *syms, uint64_t address)
{
	return symtab_find(syms->full, address, &syms->symbol) ||
	       symtab_find(syms->exported, address, &syms->symbol);
}

static bool find_unsized(struct symbols *syms, uint64_t address)
{
	uint64_t start;

	if (symtab_find_unsized(syms->full, address, &syms->symbol, &start))
		return extent_reaches(syms->obj, syms->symbol.data, start,
				      address);
	/* Any number of functions may lie between two exported ones. */
	return symtab_find_unsized(syms->exported, address, &syms->symbol,
				   &start) &&
	       start == address;
}

static bool find_stub(struct symbols *syms, uint64_t address)
{
	uint64_t resolver = 0;

	return plt_find(syms->obj, address, &syms->symbol, &resolver) &&
	       (syms->symbol.size || find_sized(syms, resolver));
}

size_t symbols_find_address(struct symbols *syms, uint64_t address,
			    const struct source_frame **frames)
{
	const char *suffix = "";

	if (!find_sized(syms, address)) {
		if (find_stub(syms, address))
			suffix = "@plt";
		else if (!find_unsized(syms, address))
			return 0;
	}
	buf_truncate(&syms->text, 0);
	demangle_add(&syms->text, syms->symbol.data);
	buf_add_text(&syms->text, suffix);
	buf_add_text(&syms->symbol, suffix);
	syms->frame.name = syms->text.data;
	syms->frame.system_name = syms->symbol.data;
	*frames = &syms->frame;
	return 1;
}

size_t symbols_find(struct symbols *syms, uint64_t file_offset,
		    const struct source_frame **frames)
{
	uint64_t address;

	if (!object_address_of(syms->obj, file_offset, &address))
		return 0;
	return symbols_find_address(syms, address, frames);
}
