// SPDX-License-Identifier: GPL-2.0-or-later
/* The libraries that the loader maps for a binary before any of its code runs. */
#include "elf/needed.h"

#include "util/map.h"
#include "util/text.h"

#define MAX_ENTRIES 1024
#define MAX_NAME_BYTES 256

static uint64_t hash_name(const char *path)
{
	const char *name = text_basename(path);

	return hash_bytes(name, strlen(name), 0);
}

static uint64_t read_name(struct elf_file *obj, uint64_t file_offset)
{
	uint64_t size = elf_file_info(obj)->size;
	char name[MAX_NAME_BYTES] = "";

	elf_file_read(obj, file_offset, name,
		      (size_t)MIN(size - MIN(size, file_offset),
				  sizeof(name) - 1));
	return hash_name(name);
}

static bool read_entry(struct elf_file *obj, const struct elf_segment *dynamic,
		       size_t index, Elf64_Dyn *out)
{
	bool wide = elf_file_info(obj)->is_64bit;
	size_t size = wide ? sizeof(Elf64_Dyn) : sizeof(Elf32_Dyn);
	Elf32_Dyn narrow;

	if (index >= MIN(dynamic->file_size / size, MAX_ENTRIES) ||
	    !elf_file_read(obj, dynamic->file_offset + index * size,
			   wide ? (void *)out : &narrow, size))
		return false;
	if (!wide)
		*out = (Elf64_Dyn){ narrow.d_tag, { narrow.d_un.d_val } };
	return out->d_tag != DT_NULL;
}

static void read_dynamic(struct elf_file *obj,
			 const struct elf_segment *dynamic, struct needed *out)
{
	AUTO_VEC VEC(Elf64_Dyn) entries = { 0 };
	uint64_t strings = 0;
	Elf64_Dyn entry;

	for (size_t i = 0; read_entry(obj, dynamic, i, &entry); i++) {
		if (entry.d_tag == DT_STRTAB)
			elf_file_offset_of(obj, entry.d_un.d_ptr, &strings);
		else if (entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME)
			vec_push(&entries, entry);
	}
	vec_for_each(each, &entries) {
		uint64_t name = read_name(obj, strings + each->d_un.d_val);

		if (each->d_tag == DT_SONAME)
			out->own_name = name;
		else
			vec_push(&out->names, name);
	}
}

void needed_read(struct elf_file *obj, struct needed *out)
{
	const struct elf_file_info *info = elf_file_info(obj);
	const struct elf_segment *dynamic = NULL;

	out->own_name = hash_name(info->path);
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *segment = &info->segments[i];

		if (segment->type == PT_INTERP)
			vec_push(&out->names,
				 read_name(obj, segment->file_offset));
		else if (segment->type == PT_DYNAMIC)
			dynamic = segment;
	}
	if (dynamic)
		read_dynamic(obj, dynamic, out);
}
