/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compressed sections, and ELF files that are compressed whole. */
#ifndef EHPROF_ELF_COMPRESSED_H
#define EHPROF_ELF_COMPRESSED_H

#include "elf/elf_file.h"
#include "util/unpack.h"

/* A section, which may be compressed. */
struct stored_section {
	struct packed_data stored;
	uint64_t size; /* once it is unpacked */
};

struct error *stored_section_open(struct elf_file *elf,
				  const struct elf_section *section,
				  struct stored_section *out);
/* Fills @out, which has room for the section's size. */
struct error *stored_section_read(const struct stored_section *section,
				  void *out);

/* The ELF file that is packed in @section of @elf, if it is under @limit. */
struct error *compressed_embedded_file(struct elf_file *elf,
				       const struct elf_section *section,
				       enum compression compression,
				       size_t limit, struct elf_file **out);

/* As elf_file_from_fd() and elf_file_from_path(), but also for gzip, xz and zstd. */
struct error *compressed_from_fd(int fd, uint64_t size, const char *path,
				 struct elf_file **out);
struct error *compressed_from_path(const char *path, struct elf_file **out);

#endif
