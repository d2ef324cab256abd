// SPDX-License-Identifier: GPL-2.0-or-later
/* Compressed sections, and ELF files that are compressed whole. */
#include "elf/compressed.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/buf.h"
#include "util/free_memory.h"

/* Missing from older versions of elf.h. */
#define COMPRESS_ZSTD 2
#define BLOCK_SIZE 65536
#define MAX_FILE_BYTES (1U << 30)

static bool read_elf(void *elf, uint64_t offset, void *out, size_t size)
{
	return elf_file_read(elf, offset, out, size);
}

static bool read_file(void *fd, uint64_t offset, void *out, size_t size)
{
	return pread(*(int *)fd, out, size, (off_t)offset) == (ssize_t)size;
}

static struct packed_data data_of(struct elf_file *elf,
				  const struct elf_section *section)
{
	return (struct packed_data){ .read = read_elf,
				     .source = elf,
				     .offset = section->file_offset,
				     .size = section->size };
}

struct error *stored_section_open(struct elf_file *elf,
				  const struct elf_section *section,
				  struct stored_section *out)
{
	bool is_legacy = !strncmp(section->name, ".zdebug", strlen(".zdebug"));
	bool is_64bit = !is_legacy && elf_file_info(elf)->is_64bit;
	size_t header_size = elf_record_size(is_64bit, ELF_T_CHDR);
	uint32_t raw[sizeof(GElf_Chdr) / 4];
	GElf_Chdr header;

	out->stored = data_of(elf, section);
	out->size = section->size;
	if (!elf_file_contains(elf, elf_section_range(section)))
		return error_new("%s is cut short", section->name);
	if (!is_legacy && !(section->flags & SHF_COMPRESSED))
		return NULL;
	if (section->size < header_size ||
	    !elf_file_read(elf, section->file_offset, raw, header_size) ||
	    (!is_legacy && !elf_file_decode(elf, ELF_T_CHDR, raw, 0, &header)))
		return error_new("%s is cut short", section->name);
	out->stored.offset += header_size;
	out->stored.size -= header_size;

	/* The legacy header is "ZLIB" and a big-endian size. */
	out->size = is_legacy ? be32toh(raw[2]) : header.ch_size;
	if (is_legacy || header.ch_type == ELFCOMPRESS_ZLIB)
		out->stored.compression = COMPRESSION_ZLIB;
	else if (header.ch_type == COMPRESS_ZSTD)
		out->stored.compression = COMPRESSION_ZSTD;
	else
		return error_new(
			"%s is compressed with neither zlib nor zstd: run 'objcopy --decompress-debug-sections' on the file",
			section->name);
	return NULL;
}

struct error *stored_section_read(const struct stored_section *section,
				  void *out)
{
	const struct packed_data *stored = &section->stored;
	CLEANUP(unpacker_free_at) struct unpacker *unpacker = NULL;
	size_t size = (size_t)section->size, got, more;
	char byte;

	if (stored->compression == COMPRESSION_NONE)
		return stored->read(stored->source, stored->offset, out, size) ?
			       NULL :
			       error_new("it cannot be read");
	TRY(unpacker_new(stored, &unpacker));
	TRY(unpacker_read(unpacker, out, size, &got));
	/* Asking for one more byte makes the library verify the checksum. */
	TRY(unpacker_read(unpacker, &byte, 1, &more));
	if (got != size || more)
		return error_new("it is not of the size that its header gives");
	return NULL;
}

/* If the data is no ELF file, but a tarball say, only one block is unpacked. */
static struct error *unpack_elf(const struct packed_data *data, size_t limit,
				struct buf *bytes)
{
	CLEANUP(unpacker_free_at) struct unpacker *unpacker = NULL;
	size_t got = BLOCK_SIZE, next_check = BLOCK_SIZE;

	TRY(unpacker_new(data, &unpacker));
	while (got == BLOCK_SIZE) {
		TRY(unpacker_read(unpacker, buf_reserve(bytes, BLOCK_SIZE),
				  BLOCK_SIZE, &got));
		buf_commit(bytes, got);
		if (bytes->size < SELFMAG ||
		    memcmp(bytes->data, ELFMAG, SELFMAG) != 0)
			return error_new("it is not an ELF file");
		if (bytes->size > limit)
			return error_new("it holds more than %zu KiB",
					 limit >> 10);
		/* The size may double before the next check, and is copied. */
		if (bytes->size < next_check)
			continue;
		next_check *= 2;
		if (!free_memory_spares(3ULL * bytes->size))
			return error_new("there is too little free memory");
	}
	return NULL;
}

static struct error *unpack_file(const struct packed_data *data, size_t limit,
				 const char *name, struct elf_file **out)
{
	AUTO_BUF struct buf bytes = { 0 };

	TRY(error_context(unpack_elf(data, limit, &bytes), "cannot unpack %s",
			  name));
	return elf_file_from_memory(bytes.data, bytes.size, name, out);
}

struct error *compressed_embedded_file(struct elf_file *elf,
				       const struct elf_section *section,
				       enum compression compression,
				       size_t limit, struct elf_file **out)
{
	AUTO_FREE char *name =
		xasprintf("%s of %s", section->name, elf_file_info(elf)->path);
	struct packed_data data = data_of(elf, section);

	data.compression = compression;
	return unpack_file(&data, limit, name, out);
}

static enum compression compression_of(int fd)
{
	char magic[4];

	if (!read_file(&fd, 0, magic, sizeof(magic)))
		return COMPRESSION_NONE;
	if (!memcmp(magic, "\x1f\x8b", 2))
		return COMPRESSION_ZLIB;
	if (!memcmp(magic, "\3757zX", 4))
		return COMPRESSION_XZ;
	return memcmp(magic, "\x28\xb5\x2f\xfd", 4) ? COMPRESSION_NONE :
						      COMPRESSION_ZSTD;
}

struct error *compressed_from_fd(int fd, uint64_t size, const char *path,
				 struct elf_file **out)
{
	AUTO_CLOSE int owned = fd;
	struct packed_data data = { .compression = compression_of(fd),
				    .read = read_file,
				    .source = &owned,
				    .size = size };

	if (data.compression == COMPRESSION_NONE)
		return elf_file_from_fd(take_fd(&owned), size, path, out);
	return unpack_file(&data, MAX_FILE_BYTES, path, out);
}

struct error *compressed_from_path(const char *path, struct elf_file **out)
{
	struct stat status;
	int fd = -1;

	/* Check the type first, because opening a device can have side effects. */
	if (!stat(path, &status) && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	/* elf_file_from_path() fails too, and its error gives the cause. */
	if (fd < 0)
		return elf_file_from_path(path, out);
	return compressed_from_fd(fd, (uint64_t)status.st_size, path, out);
}
