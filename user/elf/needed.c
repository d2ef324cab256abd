// SPDX-License-Identifier: GPL-2.0-or-later
/* The libraries that the loader maps for a binary before any of its code runs. */
#include "elf/needed.h"

#include "elf/elf_tables.h"
#include "util/map.h"
#include "util/text.h"

#define MAX_ENTRIES 1024
#define MAX_NAME_BYTES 256

static uint64_t hash_name(const char *path)
{
	const char *name = text_basename(path);

	return hash_bytes(name, strlen(name), 0);
}

static uint64_t read_name(struct elf_file *elf, uint64_t file_offset)
{
	uint64_t size = elf_file_info(elf)->size;
	char name[MAX_NAME_BYTES] = "";

	elf_file_read(elf, file_offset, name,
		      (size_t)MIN(size - MIN(size, file_offset),
				  sizeof(name) - 1));
	return hash_name(name);
}

void needed_read(struct elf_file *elf, struct needed *out)
{
	const struct elf_file_info *info = elf_file_info(elf);
	uint64_t strings =
		elf_tables_dynamic_range(elf, DT_STRTAB, DT_STRSZ).offset;
	struct elf_table table;
	GElf_Dyn entry;

	out->own_name = hash_name(info->path);
	elf_for_each_segment(seg, elf)
		if (seg->type == PT_INTERP)
			vec_push(&out->names, read_name(elf, seg->file_offset));
	elf_table_open_dynamic(&table, elf);
	for (int i = 0; i < MAX_ENTRIES && elf_table_next(&table, &entry) &&
			entry.d_tag != DT_NULL;
	     i++) {
		if (entry.d_tag == DT_SONAME)
			out->own_name =
				read_name(elf, strings + entry.d_un.d_val);
		else if (entry.d_tag == DT_NEEDED)
			vec_push(&out->names,
				 read_name(elf, strings + entry.d_un.d_val));
	}
}
