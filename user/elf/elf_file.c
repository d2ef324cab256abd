// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An ELF file's headers, and checked reads of its bytes. The headers are read
 * here with fixed limits, because libelf allocates for as many sections as a
 * file claims, and refuses files that the kernel runs.
 */
#include "elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 1024
#define MAX_SECTIONS 16384
#define MAX_NAMES_BYTES (1u << 20)
#define MAX_NOTE_BYTES 4096
#define WINDOW_BYTES 1024
#define WINDOW_LEAD 64
#define PAGE_BYTES 4096

/* The bytes around the last small read. The next one mostly lies there too. */
struct window {
	struct file_range range;
	uint8_t bytes[WINDOW_BYTES];
};

struct elf_file {
	struct elf_file_info info; /* first, for elf_file_info() */
	int fd;
	uint64_t base; /* where it starts in the file */
	struct window *window; /* only while it is attached */
	const char *memory;
	char *own_memory;
	char *path;
	char *names;
	struct elf_segment *segments;
	struct elf_section *sections;
};

static __thread unsigned long read_errors;

unsigned long elf_file_read_errors(void)
{
	return read_errors;
}

bool elf_file_pread(int fd, void *out, size_t size, uint64_t offset)
{
	char *to = out;

	while (size) {
		ssize_t got = pread(fd, to, size, (off_t)offset);

		if (got < 0 && errno == EINTR)
			continue;
		read_errors += got < 0 && fd >= 0;
		if (got <= 0)
			return false;
		to += got;
		offset += (size_t)got;
		size -= (size_t)got;
	}
	return true;
}

/* It stays within the pages that were asked for, as another may be unreadable. */
static bool fill_window(struct elf_file *elf, uint64_t offset, size_t size)
{
	struct window *window = elf->window;
	uint64_t start = offset - MIN(offset % PAGE_BYTES, WINDOW_LEAD);
	uint64_t end = MIN(((offset + size - 1) | (PAGE_BYTES - 1)) + 1,
			   MIN(start + WINDOW_BYTES, elf->info.size));

	window->range = (struct file_range){ start, end - start };
	if (elf_file_pread(elf->fd, window->bytes, (size_t)window->range.size,
			   elf->base + start))
		return true;
	window->range.size = 0;
	return false;
}

static bool read_small(struct elf_file *elf, uint64_t offset, void *out,
		       size_t size)
{
	const struct file_range *range;

	if (!elf->window) {
		elf->window = xmalloc(sizeof(*elf->window));
		elf->window->range = (struct file_range){ 0 };
	}
	range = &elf->window->range;
	if ((offset < range->offset ||
	     offset + size > range->offset + range->size) &&
	    !fill_window(elf, offset, size))
		return false;
	memcpy(out, elf->window->bytes + (offset - range->offset), size);
	return true;
}

bool elf_file_read(struct elf_file *elf, uint64_t file_offset, void *out,
		   size_t size)
{
	if (!elf_file_contains(elf, (struct file_range){ file_offset, size }))
		return false;
	if (elf->fd >= 0 && size && size <= WINDOW_BYTES - WINDOW_LEAD)
		return read_small(elf, file_offset, out, size);
	if (!elf->memory)
		return elf_file_pread(elf->fd, out, size,
				      elf->base + file_offset);
	if (size)
		memcpy(out, elf->memory + file_offset, size);
	return true;
}

/* The bytes with a NUL after them, or NULL. */
static char *read_copy(struct elf_file *elf, uint64_t file_offset, size_t size)
{
	char *bytes = calloc(1, size + 1);

	if (bytes && elf_file_read(elf, file_offset, bytes, size))
		return bytes;
	free(bytes);
	return NULL;
}

static bool read_segments(struct elf_file *elf, const GElf_Ehdr *header)
{
	size_t each = elf_record_size(elf->info.is_64bit, ELF_T_PHDR);
	size_t count = header->e_phnum;
	AUTO_FREE char *raw = NULL;
	GElf_Phdr in;

	if (!count || count > MAX_SEGMENTS)
		return !count;
	raw = read_copy(elf, header->e_phoff, count * each);
	elf->segments = calloc(count, sizeof(*elf->segments));
	if (!raw || !elf->segments)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (!elf_file_decode(elf, ELF_T_PHDR, raw, i, &in))
			return false;
		elf->segments[i] =
			(struct elf_segment){ .address = in.p_vaddr,
					      .file_offset = in.p_offset,
					      .file_size = in.p_filesz,
					      .memory_size = in.p_memsz,
					      .type = in.p_type,
					      .flags = in.p_flags };
	}
	elf->info.segments = elf->segments;
	elf->info.nr_segments = count;
	return true;
}

/* A program runs without sections, so a bad table counts as none. */
static void read_sections(struct elf_file *elf, const GElf_Ehdr *header)
{
	size_t each = elf_record_size(elf->info.is_64bit, ELF_T_SHDR);
	size_t count = header->e_shnum;
	GElf_Shdr names = { .sh_size = 0 }, in;
	AUTO_FREE char *raw = NULL;

	/* A count of 0 stands for one that does not fit in 16 bits. */
	if (!header->e_shoff || !count || count > MAX_SECTIONS)
		return;
	raw = read_copy(elf, header->e_shoff, count * each);
	elf->sections = calloc(count, sizeof(*elf->sections));
	if (!raw || !elf->sections)
		return;
	if (header->e_shstrndx < count)
		elf_file_decode(elf, ELF_T_SHDR, raw, header->e_shstrndx,
				&names);
	if (names.sh_size <= MAX_NAMES_BYTES)
		elf->names = read_copy(elf, names.sh_offset, names.sh_size);
	for (uint32_t i = 0; i < count; i++) {
		if (!elf_file_decode(elf, ELF_T_SHDR, raw, i, &in))
			return;
		elf->sections[i] =
			(struct elf_section){ .name = "",
					      .address = in.sh_addr,
					      .file_offset = in.sh_offset,
					      .size = in.sh_size,
					      .flags = in.sh_flags,
					      .type = in.sh_type,
					      .link = in.sh_link,
					      .alignment =
						      (uint32_t)in.sh_addralign,
					      .index = i };
		if (elf->names && in.sh_name < names.sh_size)
			elf->sections[i].name = elf->names + in.sh_name;
	}
	elf->info.sections = elf->sections;
	elf->info.nr_sections = count;
}

static bool find_build_id(struct elf_file *elf, uint64_t file_offset,
			  uint64_t size)
{
	uint8_t notes[MAX_NOTE_BYTES];

	size = MIN(size, sizeof(notes));
	return elf_file_read(elf, file_offset, notes, size) &&
	       elf_record_build_id(notes, size, elf->info.is_big_endian,
				   elf->info.build_id);
}

/* Sections come first: a separate debug file's segments can be stale. */
static void read_build_id(struct elf_file *elf)
{
	elf_for_each_section(section, elf)
		if (section->type == SHT_NOTE &&
		    find_build_id(elf, section->file_offset, section->size))
			return;
	elf_for_each_segment(seg, elf)
		if (seg->type == PT_NOTE &&
		    find_build_id(elf, seg->file_offset, seg->file_size))
			return;
}

static struct error *read_headers(struct elf_file *elf)
{
	uint8_t raw[sizeof(Elf64_Ehdr)];
	GElf_Ehdr header;

	if (!elf_file_read(elf, 0, raw, sizeof(raw)) ||
	    memcmp(raw, ELFMAG, SELFMAG) != 0)
		return error_new("%s is not an ELF file", elf->path);
	elf->info.is_64bit = raw[EI_CLASS] == ELFCLASS64;
	elf->info.is_big_endian = raw[EI_DATA] == ELFDATA2MSB;
	if ((raw[EI_DATA] != ELFDATA2LSB && !elf->info.is_big_endian) ||
	    (raw[EI_CLASS] != ELFCLASS32 && !elf->info.is_64bit) ||
	    !elf_file_decode(elf, ELF_T_EHDR, raw, 0, &header))
		return error_new(
			"%s is an ELF file of no known word size or byte order",
			elf->path);
	elf->info.word_size = elf->info.is_64bit ? 8 : 4;
	elf->info.machine = header.e_machine;
	elf->info.flags = header.e_flags;
	elf->info.isa = elf_machine_isa(&elf->info);
	elf->info.type = header.e_type;
	elf->info.entry = header.e_entry;
	if (!read_segments(elf, &header))
		return error_new("%s is cut short or has bad program headers",
				 elf->path);
	read_sections(elf, &header);
	read_build_id(elf);
	return NULL;
}

/* Takes @fd. */
static struct elf_file *elf_file_new(int fd, uint64_t size, const char *path)
{
	struct elf_file *elf = xcalloc(1, sizeof(*elf));

	elf->fd = fd;
	elf->info.size = size;
	elf->info.path = elf->path = xstrdup(path);
	return elf;
}

/* The copy can be large, so running out of memory is an ordinary error. */
static struct error *copy_bytes(struct elf_file *elf, const void *bytes)
{
	elf->memory = elf->own_memory = malloc(elf->info.size + 1);
	if (!elf->memory)
		return error_new("out of memory");
	memcpy(elf->own_memory, bytes, elf->info.size);
	return NULL;
}

static struct error *finish(struct elf_file *elf, struct error *err,
			    struct elf_file **out)
{
	if (err)
		elf_file_free(elf);
	else
		*out = elf;
	return err;
}

struct error *elf_file_from_fd(int fd, uint64_t size, const char *path,
			       struct elf_file **out)
{
	return elf_file_from_part(fd, 0, size, path, out);
}

struct error *elf_file_from_part(int fd, uint64_t start, uint64_t end,
				 const char *path, struct elf_file **out)
{
	struct elf_file *elf = elf_file_new(fd, end - start, path);

	elf->base = start;
	return finish(elf, read_headers(elf), out);
}

struct error *elf_file_from_lent_memory(const void *bytes, size_t size,
					const char *name, struct elf_file **out)
{
	struct elf_file *elf = elf_file_new(-1, size, name);

	elf->memory = bytes;
	return finish(elf, read_headers(elf), out);
}

struct error *elf_file_from_memory(const void *bytes, size_t size,
				   const char *name, struct elf_file **out)
{
	struct elf_file *elf = elf_file_new(-1, size, name);
	struct error *err = bytes ? copy_bytes(elf, bytes) : NULL;

	return finish(elf, err ? err : read_headers(elf), out);
}

struct error *elf_file_from_code(const void *bytes, size_t size,
				 enum ehprof_isa isa, const char *name,
				 struct elf_file **out)
{
	const struct ehprof_isa_info *isa_info = ehprof_isa_info(isa);
	struct elf_file *elf = elf_file_new(-1, size, name);
	struct elf_segment code = { .file_size = size,
				    .memory_size = size,
				    .type = PT_LOAD,
				    .flags = PF_R | PF_X };

	elf->info.segments = elf->segments = xmemdup(&code, sizeof(code));
	elf->info.nr_segments = 1;
	elf->info.isa = isa;
	elf->info.machine = elf_machine_of(isa);
	elf->info.is_big_endian = HOST_IS_BIG_ENDIAN;
	elf->info.is_64bit = isa_info && isa_info->word_size == 8;
	elf->info.word_size = elf->info.is_64bit ? 8 : 4;
	return finish(elf, bytes ? copy_bytes(elf, bytes) : NULL, out);
}

struct error *elf_file_from_path(const char *path, struct elf_file **out)
{
	struct stat st;
	int fd;

	/* Check the type first, because opening a device can have side effects. */
	if (stat(path, &st))
		return error_from_errno("cannot open %s", path);
	if (!S_ISREG(st.st_mode))
		return error_new("%s is not a regular file", path);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return error_from_errno("cannot open %s", path);
	return elf_file_from_fd(fd, (uint64_t)st.st_size, path, out);
}

void elf_file_free(struct elf_file *elf)
{
	if (!elf)
		return;
	elf_file_detach(elf);
	free(elf->own_memory);
	free(elf->path);
	free(elf->names);
	free(elf->segments);
	free(elf->sections);
	free(elf);
}

void elf_file_detach(struct elf_file *elf)
{
	if (elf->fd >= 0)
		close(elf->fd);
	elf->fd = -1;
	free(TAKE(elf->window));
}

void elf_file_attach(struct elf_file *elf, int fd)
{
	elf_file_detach(elf);
	elf->fd = fd;
}

bool elf_file_is_attached(const struct elf_file *elf)
{
	return elf->memory || elf->fd >= 0;
}

int elf_file_fd(const struct elf_file *elf)
{
	return elf->fd;
}

char *elf_file_read_section(struct elf_file *elf, const char *name,
			    size_t limit, size_t *size)
{
	const struct elf_section *section = elf_section(elf, name);

	if (!section || section->type == SHT_NOBITS || section->size > limit)
		return NULL;
	*size = section->size;
	return read_copy(elf, section->file_offset, section->size);
}
