// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An ELF file's headers, and checked reads of its bytes. The headers are read
 * here with fixed limits, because libelf allocates for as many sections as a
 * file claims, and refuses files that the kernel runs.
 */
#include "elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 1024
#define MAX_SECTIONS 16384
#define MAX_NAMES_BYTES (1u << 20)
#define MAX_NOTE_BYTES 4096

struct elf_file {
	struct elf_file_info info;
	int fd;
	uint64_t base; /* where it starts in the file */
	const char *memory;
	char *own_memory;
	Elf *elf;
	char *path;
	char *names;
	struct elf_segment *segments;
	struct elf_section *sections;
	/* Whether the section table is one that libelf can be trusted with. */
	bool too_many_sections;
};

/* Reads one structure of either class into @out, a member at a time. */
#define WIDEN(obj, type, raw, out, copy)              \
	do {                                          \
		if ((obj)->info.is_64bit) {           \
			Elf64_##type in;              \
			memcpy(&in, raw, sizeof(in)); \
			copy(out, in);                \
		} else {                              \
			Elf32_##type in;              \
			memcpy(&in, raw, sizeof(in)); \
			copy(out, in);                \
		}                                     \
	} while (0)

#define COPY_HEADER(out, in)                               \
	((out) = (GElf_Ehdr){ .e_type = (in).e_type,       \
			      .e_machine = (in).e_machine, \
			      .e_entry = (in).e_entry,     \
			      .e_phoff = (in).e_phoff,     \
			      .e_shoff = (in).e_shoff,     \
			      .e_phnum = (in).e_phnum,     \
			      .e_shnum = (in).e_shnum,     \
			      .e_shstrndx = (in).e_shstrndx })

#define COPY_SEGMENT(out, in)                                        \
	((out) = (struct elf_segment){ .address = (in).p_vaddr,      \
				       .file_offset = (in).p_offset, \
				       .file_size = (in).p_filesz,   \
				       .memory_size = (in).p_memsz,  \
				       .type = (in).p_type,          \
				       .flags = (in).p_flags })

#define COPY_SECTION(out, in)                                         \
	((out) = (struct elf_section){ .name = "",                    \
				       .address = (in).sh_addr,       \
				       .file_offset = (in).sh_offset, \
				       .size = (in).sh_size,          \
				       .flags = (in).sh_flags,        \
				       .entry_size = (in).sh_entsize, \
				       .type = (in).sh_type,          \
				       .link = (in).sh_link })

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

bool elf_file_read(struct elf_file *obj, uint64_t file_offset, void *out,
		   size_t size)
{
	if (file_offset > obj->info.size || size > obj->info.size - file_offset)
		return false;
	if (!obj->memory)
		return elf_file_pread(obj->fd, out, size,
				      obj->base + file_offset);
	if (size)
		memcpy(out, obj->memory + file_offset, size);
	return true;
}

/* The bytes with a NUL after them, or NULL. */
static char *read_copy(struct elf_file *obj, uint64_t file_offset, size_t size)
{
	char *bytes = calloc(1, size + 1);

	if (bytes && elf_file_read(obj, file_offset, bytes, size))
		return bytes;
	free(bytes);
	return NULL;
}

static bool read_segments(struct elf_file *obj, const GElf_Ehdr *header)
{
	size_t each = obj->info.is_64bit ? sizeof(Elf64_Phdr) :
					   sizeof(Elf32_Phdr);
	size_t count = header->e_phnum;
	char *raw;

	if (!count)
		return true;
	if (count > MAX_SEGMENTS)
		return false;
	raw = read_copy(obj, header->e_phoff, count * each);
	obj->segments = calloc(count, sizeof(*obj->segments));
	if (raw && obj->segments) {
		for (size_t i = 0; i < count; i++)
			WIDEN(obj, Phdr, raw + i * each, obj->segments[i],
			      COPY_SEGMENT);
		obj->info.segments = obj->segments;
		obj->info.nr_segments = count;
	}
	free(raw);
	return obj->info.nr_segments;
}

static void name_sections(struct elf_file *obj, const char *raw, size_t each,
			  const struct elf_section *names)
{
	if (names->size > MAX_NAMES_BYTES)
		return;
	obj->names = read_copy(obj, names->file_offset, names->size);
	for (size_t i = 0; obj->names && i < obj->info.nr_sections; i++) {
		uint32_t name; /* the first member in both classes */

		memcpy(&name, raw + i * each, sizeof(name));
		if (name < names->size)
			obj->sections[i].name = obj->names + name;
	}
}

/* A program runs without sections, so a bad table counts as none. */
static void read_sections(struct elf_file *obj, const GElf_Ehdr *header)
{
	size_t each = obj->info.is_64bit ? sizeof(Elf64_Shdr) :
					   sizeof(Elf32_Shdr);
	size_t count = header->e_shnum;
	char *raw;

	if (!header->e_shoff)
		return;
	/* A count of 0 stands for one that does not fit in 16 bits. */
	obj->too_many_sections = !count || count > MAX_SECTIONS;
	if (obj->too_many_sections)
		return;
	raw = read_copy(obj, header->e_shoff, count * each);
	obj->sections = calloc(count, sizeof(*obj->sections));
	if (raw && obj->sections) {
		for (size_t i = 0; i < count; i++) {
			WIDEN(obj, Shdr, raw + i * each, obj->sections[i],
			      COPY_SECTION);
			obj->sections[i].index = (uint32_t)i;
		}
		obj->info.sections = obj->sections;
		obj->info.nr_sections = count;
		if (header->e_shstrndx < count)
			name_sections(obj, raw, each,
				      &obj->sections[header->e_shstrndx]);
	}
	free(raw);
}

static bool find_build_id(struct elf_file *obj, uint64_t file_offset,
			  uint64_t size)
{
	uint8_t notes[MAX_NOTE_BYTES];
	Elf32_Nhdr note;

	if (size > sizeof(notes))
		size = sizeof(notes);
	if (!elf_file_read(obj, file_offset, notes, size))
		return false;
	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t name = at + sizeof(note), id;

		memcpy(&note, notes + at, sizeof(note));
		id = name + ((note.n_namesz + 3ull) & ~3ull);
		if (id + note.n_descsz > size)
			return false;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    !memcmp(notes + name, "GNU", 4) &&
		    note.n_descsz <= sizeof(obj->info.build_id) / 2) {
			for (size_t i = 0; i < note.n_descsz; i++)
				snprintf(obj->info.build_id + 2 * i, 3, "%02x",
					 notes[id + i]);
			return true;
		}
		at = id + ((note.n_descsz + 3ull) & ~3ull);
	}
	return false;
}

/* Sections come first: a separate debug file's segments can be stale. */
static void read_build_id(struct elf_file *obj)
{
	const struct elf_file_info *info = &obj->info;

	for (size_t i = 0; i < info->nr_sections; i++)
		if (info->sections[i].type == SHT_NOTE &&
		    find_build_id(obj, info->sections[i].file_offset,
				  info->sections[i].size))
			return;
	for (size_t i = 0; i < info->nr_segments; i++)
		if (info->segments[i].type == PT_NOTE &&
		    find_build_id(obj, info->segments[i].file_offset,
				  info->segments[i].file_size))
			return;
}

static enum ehprof_isa isa_of(unsigned int machine)
{
	switch (machine) {
	case EM_X86_64:
		return EHPROF_ISA_X86_64;
	case EM_386:
		return EHPROF_ISA_X86_32;
	case EM_AARCH64:
		return EHPROF_ISA_ARM64;
	case EM_ARM:
		return EHPROF_ISA_ARM;
	default:
		return EHPROF_ISA_NONE;
	}
}

static struct error *read_headers(struct elf_file *obj)
{
	uint8_t raw[sizeof(Elf64_Ehdr)];
	GElf_Ehdr header;

	if (!elf_file_read(obj, 0, raw, sizeof(raw)) ||
	    memcmp(raw, ELFMAG, SELFMAG) != 0)
		return error_new("%s is not an ELF file", obj->path);
	if (raw[EI_DATA] != ELFDATA2LSB ||
	    (raw[EI_CLASS] != ELFCLASS32 && raw[EI_CLASS] != ELFCLASS64))
		return error_new(
			"%s is not a little-endian 32- or 64-bit ELF file",
			obj->path);
	obj->info.is_64bit = raw[EI_CLASS] == ELFCLASS64;
	WIDEN(obj, Ehdr, raw, header, COPY_HEADER);
	obj->info.isa = isa_of(header.e_machine);
	obj->info.type = header.e_type;
	obj->info.entry = header.e_entry;
	if (!read_segments(obj, &header))
		return error_new("%s is cut short or has bad program headers",
				 obj->path);
	read_sections(obj, &header);
	read_build_id(obj);
	return NULL;
}

/* Takes @fd. Copies @bytes, if given. */
static struct elf_file *elf_file_new(int fd, const void *bytes, uint64_t size,
				     const char *path)
{
	struct elf_file *obj = calloc(1, sizeof(*obj));

	if (!obj) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	obj->fd = fd;
	obj->info.size = size;
	obj->info.path = obj->path = strdup(path);
	if (bytes)
		obj->memory = obj->own_memory = malloc(size + 1);
	if (!obj->path || (bytes && !obj->memory)) {
		elf_file_free(obj);
		return NULL;
	}
	if (bytes)
		memcpy(obj->own_memory, bytes, size);
	return obj;
}

static struct error *finish_object(struct elf_file *obj, struct elf_file **out)
{
	struct error *err = obj ? read_headers(obj) :
				  error_new("out of memory");

	if (err)
		elf_file_free(obj);
	else
		*out = obj;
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
	struct elf_file *obj = elf_file_new(fd, NULL, end - start, path);

	if (obj)
		obj->base = start;
	return finish_object(obj, out);
}

struct error *elf_file_from_lent_memory(const void *bytes, size_t size,
					const char *name, struct elf_file **out)
{
	struct elf_file *obj = elf_file_new(-1, NULL, size, name);

	if (obj)
		obj->memory = bytes;
	return finish_object(obj, out);
}

struct error *elf_file_from_memory(const void *bytes, size_t size,
				   const char *name, struct elf_file **out)
{
	return finish_object(elf_file_new(-1, bytes, size, name), out);
}

struct error *elf_file_from_code(const void *bytes, size_t size,
				 enum ehprof_isa isa, const char *name,
				 struct elf_file **out)
{
	struct elf_file *obj = elf_file_new(-1, bytes, size, name);

	if (obj)
		obj->segments = malloc(sizeof(*obj->segments));
	if (!obj || !obj->segments) {
		elf_file_free(obj);
		return error_new("out of memory");
	}
	*obj->segments = (struct elf_segment){ .file_size = size,
					       .memory_size = size,
					       .type = PT_LOAD,
					       .flags = PF_R | PF_X };
	obj->info.segments = obj->segments;
	obj->info.nr_segments = 1;
	obj->info.isa = isa;
	obj->info.is_64bit = isa == EHPROF_ISA_X86_64 ||
			     isa == EHPROF_ISA_ARM64;
	*out = obj;
	return NULL;
}

struct error *elf_file_from_path(const char *path, struct elf_file **out)
{
	struct stat st;
	int fd;

	/* Before the open, which a device would act on. */
	if (stat(path, &st))
		return error_from_errno("cannot open %s", path);
	if (!S_ISREG(st.st_mode))
		return error_new("%s is not a regular file", path);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return error_from_errno("cannot open %s", path);
	return elf_file_from_fd(fd, (uint64_t)st.st_size, path, out);
}

void elf_file_free(struct elf_file *obj)
{
	if (!obj)
		return;
	elf_file_detach(obj);
	free(obj->own_memory);
	free(obj->path);
	free(obj->names);
	free(obj->segments);
	free(obj->sections);
	free(obj);
}

void elf_file_detach(struct elf_file *obj)
{
	elf_end(obj->elf);
	obj->elf = NULL;
	if (obj->fd >= 0)
		close(obj->fd);
	obj->fd = -1;
}

void elf_file_attach(struct elf_file *obj, int fd)
{
	elf_file_detach(obj);
	obj->fd = fd;
}

bool elf_file_is_attached(const struct elf_file *obj)
{
	return obj->memory || obj->fd >= 0;
}

int elf_file_fd(const struct elf_file *obj)
{
	return obj->fd;
}

Elf *elf_file_libelf(struct elf_file *obj)
{
	if (obj->elf || obj->too_many_sections || obj->base ||
	    !elf_file_is_attached(obj))
		return obj->elf;
	elf_version(EV_CURRENT);
	obj->elf = obj->memory ?
			   elf_memory((char *)obj->memory, obj->info.size) :
			   elf_begin(obj->fd, ELF_C_READ, NULL);
	if (obj->elf && elf_kind(obj->elf) != ELF_K_ELF) {
		elf_end(obj->elf);
		obj->elf = NULL;
	}
	return obj->elf;
}

const struct elf_file_info *elf_file_info(const struct elf_file *obj)
{
	return &obj->info;
}
