// SPDX-License-Identifier: GPL-2.0-or-later
/* The file into which dwz moves what several debug files have in common. */
#if WITH_DWARF
#include "symbols/dwarf/dwz.h"

#include <limits.h>

#include "util/buf.h"

struct link {
	struct buf name, id; /* the id in hex */
	bool is_supplement;
};

static void link_free(struct link *link)
{
	buf_free(&link->name);
	buf_free(&link->id);
}

/*
 * GNU's section holds a name and a build id. DWARF 5's puts a version and a flag
 * before the name, and a length before the id.
 */
static bool read_link(struct elf_file *elf, struct link *link)
{
	bool is_standard = elf_section(elf, ".debug_sup");
	size_t size = 0, at = is_standard ? 3 : 0;
	AUTO_FREE char *bytes = elf_file_read_section(
		elf, is_standard ? ".debug_sup" : ".gnu_debugaltlink", PATH_MAX,
		&size);

	if (!bytes || size <= at)
		return false;
	link->is_supplement = is_standard && bytes[2];
	buf_add_text(&link->name, bytes + at);
	for (at += link->name.size + 1 + is_standard; at < size; at++)
		buf_printf(&link->id, "%02x", (unsigned char)bytes[at]);
	return true;
}

static bool accept_file(struct elf_file *candidate, void *id)
{
	CLEANUP(link_free) struct link own = { 0 };

	if (read_link(candidate, &own))
		return own.is_supplement && !strcmp(buf_text(&own.id), id);
	return !strcmp(elf_file_info(candidate)->build_id, id);
}

struct error *dwz_open(const struct debug_file_search *search,
		       struct elf_file *elf, struct memory_limit *budget,
		       struct dwarf_sections **out)
{
	CLEANUP(link_free) struct link link = { 0 };
	const char *path = elf_file_info(elf)->path;
	AUTO_ELF_FILE struct elf_file *found = NULL;

	if (!read_link(elf, &link) || link.is_supplement)
		return NULL;
	if (link.id.size)
		found = debug_file_find_companion(search, path, NULL,
						  buf_text(&link.name),
						  link.id.data, accept_file,
						  link.id.data);
	if (!found)
		return error_new(
			"cannot find %s, which holds part of the DWARF of %s",
			buf_text(&link.name), path);
	return section_loader_open(found, "", budget, out);
}
#endif
