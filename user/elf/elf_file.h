/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One ELF file that any user may have written. Its headers stay in memory while
 * its descriptor comes and goes, since an open descriptor blocks umount. An
 * object, and whatever is built on it, belongs to one thread at a time.
 */
#ifndef EHPROF_ELF_ELF_FILE_H
#define EHPROF_ELF_ELF_FILE_H

#include <gelf.h>

#include "ehprof/unwind/unwinder.h"
#include "util/error.h"

struct object;

struct object_segment {
	uint64_t address, file_offset, file_size, memory_size;
	uint32_t type, flags; /* PT_*, PF_* */
};

struct object_section {
	const char *name;
	uint64_t address, file_offset, size, flags, entry_size;
	uint32_t type, link, index;
};

struct object_info {
	const char *path; /* for messages and names; it may not exist */
	uint64_t size;
	enum ehprof_isa isa;
	uint16_t type; /* ET_* */
	bool is_64bit;
	uint64_t entry;
	char build_id[129]; /* lower-case hex, or empty */
	const struct object_segment *segments;
	size_t nr_segments;
	const struct object_section *sections;
	size_t nr_sections;
};

/* Takes @fd, on failure too. @size stands in for fstat, which FUSE can refuse. */
struct error *object_from_fd(int fd, uint64_t size, const char *path,
			     struct object **out);
/* Likewise for an ELF file inside another file. Offsets count from @start. */
struct error *object_from_part(int fd, uint64_t start, uint64_t end,
			       const char *path, struct object **out);
/* Borrows @bytes. */
struct error *object_from_lent_memory(const void *bytes, size_t size,
				      const char *name, struct object **out);
struct error *object_from_path(const char *path, struct object **out);
/* Copies @bytes. */
struct error *object_from_memory(const void *bytes, size_t size,
				 const char *name, struct object **out);
/* Copies @bytes, which are bare machine code such as ARM's signal page. */
struct error *object_from_code(const void *bytes, size_t size,
			       enum ehprof_isa isa, const char *name,
			       struct object **out);
void object_free(struct object *obj);

/* Closes the descriptor and frees what libelf read. Reads fail until attached. */
void object_detach(struct object *obj);
/* Takes @fd, which must give the same bytes as the first one. */
void object_attach(struct object *obj, int fd);
bool object_is_attached(const struct object *obj);
/* Lent until object_detach(); -1 for an object in memory. */
int object_fd(const struct object *obj);
/* Lent until object_detach(); NULL on failure. */
Elf *object_elf(struct object *obj);

const struct object_info *object_info(const struct object *obj);
const struct object_section *object_section(const struct object *obj,
					    const char *name);
/* The PT_LOAD segment that has file bytes at @address, or NULL. */
const struct object_segment *object_segment_at(const struct object *obj,
					       uint64_t address);
bool object_address_of(const struct object *obj, uint64_t file_offset,
		       uint64_t *address);
bool object_offset_of(const struct object *obj, uint64_t address,
		      uint64_t *file_offset);

/*
 * How many reads have failed on this thread for another reason than the file's
 * end. What was made of a file meanwhile says nothing about the file.
 */
unsigned long object_read_errors(void);

/* Each reads exactly @size bytes, or returns false. */
bool object_pread(int fd, void *out, size_t size, uint64_t offset);
bool object_read(struct object *obj, uint64_t file_offset, void *out,
		 size_t size);
bool object_read_address(struct object *obj, uint64_t address, void *out,
			 size_t size);

#endif
