// SPDX-License-Identifier: GPL-2.0-or-later
/* Places a loaded module's code in its file under /lib/modules. */
#include "symbols/module_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "symbols/debug_dir_index.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define MIN_COMPARED_BYTES 16
/* A module may be installed or upgraded while the service runs. */
#define RETRY_NS (60 * NS_PER_SECOND)

struct module_file {
	char *module;
	uint64_t sought_ns;
	struct elf_file *elf; /* detached; NULL if there is none */
	struct stat status;
	char identity[BUILD_ID_SIZE];
};

bool module_code_parse(char *line, struct module_code *code)
{
	char *at = strchr(line, ' ');

	if (!at)
		return false;
	*at = '\0';
	*code = (struct module_code){ line, strtoull(at + 1, &at, 16) };
	for (at += *at == ' '; isxdigit((uint8_t)at[0]) && at[1] &&
			       code->size < sizeof(code->bytes);
	     at += 2)
		code->bytes[code->size++] =
			(uint8_t)strtoul((char[]){ at[0], at[1], 0 }, NULL, 16);
	return true;
}

static void seek_file(struct module_file *file)
{
	CLEANUP(debug_dir_index_free) struct debug_dir_index index = { 0 };
	AUTO_FREE char *name = xasprintf("%s.ko", file->module);
	AUTO_FREE char *folder = NULL;
	struct utsname kernel;

	if (uname(&kernel))
		return;
	folder = xasprintf("/lib/modules/%s", kernel.release);
	error_free(debug_dir_index_add(&index, folder));
	vec_for_each(each, &index.files) {
		if (debug_dir_index_is_called(each, name))
			error_free(elf_file_from_path(each->path, &file->elf));
		if (!file->elf)
			continue;
		if (!fstat(elf_file_fd(file->elf), &file->status))
			build_id_compute(file->elf, file->identity);
		return;
	}
}

/* The file must still be the one whose identity is known. */
static bool reopen(struct module_file *file)
{
	AUTO_CLOSE int fd = open(elf_file_info(file->elf)->path,
				 O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat now;

	if (fd < 0 || fstat(fd, &now) || !file_is_same(&now, &file->status) ||
	    memcmp(&now.st_ctim, &file->status.st_ctim, sizeof(now.st_ctim)) !=
		    0)
		return false;
	elf_file_attach(file->elf, take_fd(&fd));
	return true;
}

static struct module_file *open_file(struct module_files *files,
				     const char *module)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct module_file *file = NULL;

	vec_for_each(each, &files->known)
		if (!strcmp(each->module, module))
			file = each;
	if (!file) {
		vec_push(&files->known,
			 (struct module_file){ xstrdup(module) });
		file = &files->known.items[files->known.count - 1];
	} else if (file->elf ? reopen(file) :
			       now_ns - file->sought_ns < RETRY_NS) {
		return file;
	}
	elf_file_free(TAKE(file->elf));
	*file->identity = '\0';
	file->sought_ns = now_ns;
	seek_file(file);
	return file;
}

/*
 * The kernel has filled in addresses and patched a few instructions, so not all
 * bytes are equal. Other code, or the same code in another place, has few that are.
 */
static bool has_code(struct elf_file *elf, const struct elf_section *section,
		     uint64_t section_start, const struct module_code *code)
{
	uint64_t first = code->offset - code->offset % sizeof(code->bytes);
	uint64_t start = MAX(first, section_start);
	uint64_t end = MIN(first + code->size, section_start + section->size);
	uint8_t stored[sizeof(code->bytes)];
	size_t nr_compared = 0, nr_equal = 0;

	if (start >= end ||
	    !elf_file_read(elf, section->file_offset + (start - section_start),
			   stored, (size_t)(end - start)))
		return false;
	/* A place that awaits an address is mostly zero in the file. */
	for (size_t i = 0; i < end - start; i++) {
		nr_compared += stored[i] != 0;
		nr_equal += stored[i] &&
			    stored[i] == code->bytes[start - first + i];
	}
	return nr_compared >= MIN_COMPARED_BYTES &&
	       4 * nr_equal >= 3 * nr_compared;
}

/* The kernel lays code out in the file's order. It drops what runs only once. */
static bool place_in(struct elf_file *elf, const struct module_code *code,
		     bool can_unload, struct module_place *place)
{
	uint64_t start = 0;

	elf_for_each_section(section, elf) {
		if (!(section->flags & SHF_EXECINSTR) ||
		    !(section->flags & SHF_ALLOC) ||
		    text_starts_with(section->name, ".init") ||
		    (!can_unload && text_starts_with(section->name, ".exit")))
			continue;
		start += -start % (section->alignment ?: 1);
		if (code->offset - start < section->size) {
			place->section = section->name;
			place->offset = code->offset - start;
			return has_code(elf, section, start, code);
		}
		start += section->size;
	}
	return false;
}

bool module_files_place(struct module_files *files,
			const struct module_code *code,
			struct module_place *place)
{
	struct module_file *file = open_file(files, code->module);
	bool is_placed;

	if (!file->elf)
		return false;
	place->identity = file->identity;
	is_placed = place_in(file->elf, code, true, place) ||
		    place_in(file->elf, code, false, place);
	elf_file_detach(file->elf);
	return is_placed;
}

void module_files_free(struct module_files *files)
{
	vec_for_each(file, &files->known) {
		elf_file_free(file->elf);
		free(file->module);
	}
	vec_free(&files->known);
}
