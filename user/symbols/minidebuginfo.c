// SPDX-License-Identifier: GPL-2.0-or-later
/* MiniDebugInfo: the symbols that strip removed, kept in the program as xz. */
#include "symbols/symtab.h"

#include "elf/compressed.h"

#define MAX_PACKED (16U << 20)
#define MAX_UNPACKED (64U << 20)
#define MAX_RATIO 64
#define ALWAYS_ALLOWED 65536

struct error *minidebuginfo_symtab(struct elf_file *elf, struct symtab **out)
{
	const struct elf_section *section = elf_section(elf, ".gnu_debugdata");
	AUTO_ELF_FILE struct elf_file *embedded = NULL;
	uint64_t limit;

	if (!section || section->type == SHT_NOBITS ||
	    section->size > MAX_PACKED)
		return NULL;
	limit = MIN(MAX_UNPACKED, section->size * MAX_RATIO + ALWAYS_ALLOWED);
	TRY(compressed_embedded_file(elf, section, COMPRESSION_XZ,
				     (size_t)limit, &embedded));
	*out = symtab_new(embedded, SHT_SYMTAB);
	if (*out && !symtab_keep_names(*out))
		symtab_free(TAKE(*out));
	return NULL;
}
