/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One ELF file that any user may have written. Its headers stay in memory while
 * its descriptor comes and goes, since an open descriptor blocks umount. The
 * file, and whatever is built on it, belongs to one thread at a time.
 */
#ifndef EHPROF_ELF_ELF_FILE_H
#define EHPROF_ELF_ELF_FILE_H

#include "ehprof/unwind/isa.h"
#include "elf/byte_order.h"
#include "elf/elf_record.h"
#include "util/error.h"
#include "util/memory.h"

struct elf_file;

struct file_range {
	uint64_t offset, size;
};

struct elf_segment {
	uint64_t address, file_offset, file_size, memory_size;
	uint32_t type, flags; /* PT_*, PF_* */
};

struct elf_section {
	const char *name;
	uint64_t address, file_offset, size, flags;
	uint32_t type, link, index, alignment;
};

struct elf_file_info {
	const char *path; /* for messages and names; it may not exist */
	uint64_t size;
	enum ehprof_isa isa; /* none for code that cannot be unwound */
	uint16_t type, machine; /* ET_*, EM_* */
	uint32_t flags; /* EF_* */
	bool is_64bit, is_big_endian;
	uint8_t word_size; /* in bytes */
	uint64_t entry;
	char build_id[BUILD_ID_SIZE]; /* lower-case hex, or empty */
	const struct elf_segment *segments;
	size_t nr_segments;
	const struct elf_section *sections;
	size_t nr_sections;
};

/* Takes @fd, on failure too. @size stands in for fstat, which FUSE can refuse. */
struct error *elf_file_from_fd(int fd, uint64_t size, const char *path,
			       struct elf_file **out);
/* Likewise for an ELF file inside another file. Offsets count from @start. */
struct error *elf_file_from_part(int fd, uint64_t start, uint64_t end,
				 const char *path, struct elf_file **out);
/* Borrows @bytes. */
struct error *elf_file_from_lent_memory(const void *bytes, size_t size,
					const char *name,
					struct elf_file **out);
struct error *elf_file_from_path(const char *path, struct elf_file **out);
/* Copies @bytes. */
struct error *elf_file_from_memory(const void *bytes, size_t size,
				   const char *name, struct elf_file **out);
/* Copies @bytes, which are bare machine code such as ARM's signal page. */
struct error *elf_file_from_code(const void *bytes, size_t size,
				 enum ehprof_isa isa, const char *name,
				 struct elf_file **out);
void elf_file_free(struct elf_file *elf);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)
#define AUTO_ELF_FILE CLEANUP(elf_file_free_at)

/* Closes the descriptor. Reads fail until attached. */
void elf_file_detach(struct elf_file *elf);
/* Takes @fd, which must give the same bytes as the first one. */
void elf_file_attach(struct elf_file *elf, int fd);
bool elf_file_is_attached(const struct elf_file *elf);
/* Lent until elf_file_detach(); -1 for a file in memory. */
int elf_file_fd(const struct elf_file *elf);

/* It is the first member, since loops over symbols and records ask for it. */
static inline const struct elf_file_info *
elf_file_info(const struct elf_file *elf)
{
	return (const struct elf_file_info *)elf;
}

/* clang-format off */
#define ELF_FOR_EACH(item, first, count) \
	for (__typeof__(*(first)) *(item) = (first), \
	     *end_ = (item) ? (item) + (count) : NULL; (item) != end_; (item)++)
/* Each declares its first argument, as a pointer to every item in turn. */
#define elf_for_each_segment(segment, elf) ELF_FOR_EACH(segment, \
	elf_file_info(elf)->segments, elf_file_info(elf)->nr_segments)
#define elf_for_each_section(section, elf) ELF_FOR_EACH(section, \
	elf_file_info(elf)->sections, elf_file_info(elf)->nr_sections)
/* clang-format on */

/* The EM_* number of @isa. */
uint16_t elf_machine_of(enum ehprof_isa isa);
/* EHPROF_ISA_NONE for a variant that shares a known machine's number. */
enum ehprof_isa elf_machine_isa(const struct elf_file_info *info);
/* What such a variant is called, as in "MIPS n32"; else NULL. */
const char *elf_machine_variant(const struct elf_file_info *info);

/*
 * Where the code of a symbol starts. Bit 0 tells Thumb, MIPS16 and microMIPS code,
 * also in a file that can be named and not unwound.
 */
static inline uint64_t elf_machine_code_address(const struct elf_file *elf,
						uint64_t value)
{
	unsigned int machine = elf_file_info(elf)->machine;

	return machine == EM_ARM || machine == EM_MIPS ? value & ~1ULL : value;
}

/* These three return NULL if there is no such section. */
const struct elf_section *elf_section(const struct elf_file *elf,
				      const char *name);
const struct elf_section *elf_section_at(const struct elf_file *elf,
					 uint32_t index);
const struct elf_section *elf_section_of_type(const struct elf_file *elf,
					      uint32_t type);
/* False for a separate debug file, whose code is left out. */
bool elf_file_has_code(const struct elf_file *elf);
bool elf_file_has_dwarf(const struct elf_file *elf);
bool elf_file_contains(const struct elf_file *elf, struct file_range range);
/* Its bytes and a NUL, to be freed; NULL if it is missing or over @limit. */
char *elf_file_read_section(struct elf_file *elf, const char *name,
			    size_t limit, size_t *size);

/*
 * A kernel module has no addresses of its own, so its code sections are laid
 * end to end. Returns each section's address by index, to be freed; 0 for data.
 */
uint64_t *elf_file_place_sections(const struct elf_file *elf);

static inline struct file_range
elf_section_range(const struct elf_section *section)
{
	return (struct file_range){ section->file_offset, section->size };
}

static inline bool elf_segment_is_code(const struct elf_segment *segment)
{
	return segment->type == PT_LOAD && (segment->flags & PF_X);
}

/* The PT_LOAD segment that has file bytes at @address, or NULL. */
const struct elf_segment *elf_file_segment_at(const struct elf_file *elf,
					      uint64_t address);
bool elf_file_address_of(const struct elf_file *elf, uint64_t file_offset,
			 uint64_t *address);
bool elf_file_offset_of(const struct elf_file *elf, uint64_t address,
			uint64_t *file_offset);

/*
 * How many reads have failed on this thread for another reason than the file's
 * end. What was made of a file meanwhile says nothing about the file.
 */
unsigned long elf_file_read_errors(void);

/* Each reads exactly @size bytes, or returns false. */
bool elf_file_pread(int fd, void *out, size_t size, uint64_t offset);
bool elf_file_read(struct elf_file *elf, uint64_t file_offset, void *out,
		   size_t size);
bool elf_file_read_address(struct elf_file *elf, uint64_t address, void *out,
			   size_t size);

/* These four read the file's byte order. A number has at most 8 bytes. */
bool elf_file_read_number(struct elf_file *elf, uint64_t file_offset,
			  size_t size, uint64_t *value);
bool elf_file_read_number_at(struct elf_file *elf, uint64_t address,
			     size_t size, uint64_t *value);

static inline uint64_t elf_file_number(const struct elf_file *elf,
				       const void *bytes, size_t size)
{
	return load_number(bytes, size, elf_file_info(elf)->is_big_endian);
}

static inline struct ehprof_cursor
elf_file_cursor(const struct elf_file *elf, const void *bytes, size_t size)
{
	return (struct ehprof_cursor){
		.pos = bytes,
		.end = (const uint8_t *)bytes + size,
		.swapped = elf_file_info(elf)->is_big_endian !=
			   HOST_IS_BIG_ENDIAN
	};
}

/* Gives number @index of the file's @records as a GElf_* type. */
bool elf_file_decode(const struct elf_file *elf, Elf_Type type,
		     const void *records, size_t index, void *out);

#endif
