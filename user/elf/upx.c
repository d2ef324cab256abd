// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A file that UPX has packed holds, in this order:
 *
 *   the stub's ELF headers, and struct prologue
 *   blocks that give each PT_LOAD segment, of which the first has the headers
 *   the stub's code
 *   blocks that give what lay after each segment, such as the symbol table
 *   struct trailer
 */
#include "elf/upx.h"

#include <endian.h>
#include <zlib.h>
#if WITH_LZMA
#include <lzma.h>
#endif

#include "elf/nrv.h"

#define MAGIC "UPX!"
#define SEARCH_BYTES 4096
#define MAX_STUB_BYTES 65536
/* UPX's own is 8 MiB at its best level. */
#define MAX_DICTIONARY_BYTES (16u << 20)

struct prologue {
	char magic[4];
	uint16_t stub_size;
	uint8_t version, format;
	uint32_t program_id, file_size, block_size;
};

struct block {
	uint32_t size, packed_size;
	uint8_t method, filter, call_marker, unused;
};

struct trailer {
	char magic[4];
	uint8_t version, format, method, level;
	uint32_t checksum; /* Adler-32 of the blocks, unpacked */
	uint8_t rest[24];
};

/* Each NRV variant has three methods in a row, by the size of its words. */
enum {
	METHOD_FIRST_NRV = 2,
	METHOD_LAST_NRV = 10,
	METHOD_LZMA = 14,
};

/* A filter makes the targets of calls absolute, since those compress better. */
enum {
	FILTER_NONE,
	FILTER_X86_CALLS = 0x46,
	FILTER_X86_BRANCHES = 0x49,
	FILTER_ARM = 0x50,
	FILTER_ARM64 = 0x52,
};

struct unpacker {
	struct elf_file *packed;
	uint64_t at;
	uint8_t *out;
	uint32_t size, block_size, checksum;
};

/* Two bytes hold the parameters, and the stream has no end marker. */
static bool decompress_lzma(const uint8_t *in, size_t in_size, uint8_t *out,
			    uint32_t out_size)
{
#if WITH_LZMA
	lzma_options_lzma options = {
		.dict_size = MAX(MIN(out_size, MAX_DICTIONARY_BYTES),
				 LZMA_DICT_SIZE_MIN)
	};
	lzma_filter filters[] = { { LZMA_FILTER_LZMA1, &options },
				  { LZMA_VLI_UNKNOWN } };
	lzma_stream stream = LZMA_STREAM_INIT;

	if (in_size < 2)
		return false;
	options.pb = in[0] & 7;
	options.lp = in[1] >> 4;
	options.lc = in[1] & 15;
	if (lzma_raw_decoder(&stream, filters) != LZMA_OK)
		return false;
	stream.next_in = in + 2;
	stream.avail_in = in_size - 2;
	stream.next_out = out;
	stream.avail_out = out_size;
	while (stream.avail_out && lzma_code(&stream, LZMA_RUN) == LZMA_OK)
		;
	lzma_end(&stream);
	return !stream.avail_out;
#else
	return false;
#endif
}

static bool decompress(const struct block *block, const uint8_t *in,
		       uint8_t *out)
{
	static const unsigned int word_bytes[] = { 4, 1, 2 };
	unsigned int nrv = block->method - METHOD_FIRST_NRV;

	if (block->method == METHOD_LZMA)
		return decompress_lzma(in, block->packed_size, out,
				       block->size);
	return nrv <= METHOD_LAST_NRV - METHOD_FIRST_NRV &&
	       nrv_decompress(nrv / 3, word_bytes[nrv % 3], in,
			      block->packed_size, out, block->size);
}

/* A changed target is big-endian, with a marker in place of its top byte. */
static void unfilter_x86(const struct block *block, uint8_t *code)
{
	uint32_t after_last = 0, target;

	for (uint32_t at = 0; at + 5 < block->size; at++) {
		bool is_branch = block->filter == FILTER_X86_BRANCHES &&
				 at != after_last && code[at - 1] == 0x0f &&
				 (code[at] & 0xf0) == 0x80;

		if (((code[at] & 0xfe) != 0xe8 && !is_branch) ||
		    code[at + 1] != block->call_marker)
			continue;
		memcpy(&target, code + at + 1, sizeof(target));
		target = htole32((be32toh(target) & 0xffffff) - (at + 1));
		memcpy(code + at + 1, &target, sizeof(target));
		at += sizeof(target);
		after_last = at + 1;
	}
}

/* Takes an instruction's own index off the @field of each that is a branch. */
static void unfilter_arm(uint8_t *code, uint32_t size, uint32_t opcode_mask,
			 uint32_t opcode, uint32_t field)
{
	for (uint32_t at = 0, word; at + sizeof(word) < size;
	     at += sizeof(word)) {
		memcpy(&word, code + at, sizeof(word));
		word = le32toh(word);
		if ((word & opcode_mask) != opcode)
			continue;
		word = htole32((word & ~field) | ((word - at / 4) & field));
		memcpy(code + at, &word, sizeof(word));
	}
}

/* The checksum catches a filter that is not known here. */
static void unfilter(const struct block *block, uint8_t *code)
{
	if (block->filter == FILTER_X86_CALLS ||
	    block->filter == FILTER_X86_BRANCHES)
		unfilter_x86(block, code);
	else if (block->filter == FILTER_ARM)
		unfilter_arm(code, block->size, 0x0f000000, 0x0b000000,
			     0x00ffffff);
	else if (block->filter == FILTER_ARM64)
		unfilter_arm(code, block->size, 0x7c000000, 0x14000000,
			     0x03ffffff);
}

/* UPX writes its numbers in the byte order of the program. */
static uint32_t to_host(const struct unpacker *self, uint32_t number)
{
	return (uint32_t)elf_file_number(self->packed, &number, sizeof(number));
}

static struct block decode_block(const struct unpacker *self, const void *bytes)
{
	struct block block;

	memcpy(&block, bytes, sizeof(block));
	block.size = to_host(self, block.size);
	block.packed_size = to_host(self, block.packed_size);
	return block;
}

/* Returns the size of the next block, which it unpacks to @offset, or 0. */
static uint32_t unpack_block(struct unpacker *self, uint64_t offset,
			     uint64_t most)
{
	AUTO_FREE uint8_t *in = NULL;
	struct block block;
	uint8_t *out;

	if (offset > self->size ||
	    !elf_file_read(self->packed, self->at, &block, sizeof(block)))
		return 0;
	block = decode_block(self, &block);
	if (!block.packed_size || block.packed_size > block.size ||
	    block.size > MIN(most, self->size - offset))
		return 0;
	out = self->out + offset;
	in = xmalloc(block.packed_size);
	if (!elf_file_read(self->packed, self->at + sizeof(block), in,
			   block.packed_size))
		return 0;
	if (block.packed_size == block.size)
		memcpy(out, in, block.size);
	else if (decompress(&block, in, out))
		unfilter(&block, out);
	else
		return 0;
	self->at += sizeof(block) + block.packed_size;
	self->checksum = (uint32_t)adler32(self->checksum, out, block.size);
	return block.size;
}

static bool unpack_range(struct unpacker *self, uint64_t offset, uint64_t end)
{
	while (offset < end) {
		uint32_t size = unpack_block(self, offset, end - offset);

		if (!size)
			return false;
		offset += size;
	}
	return true;
}

/* Versions differ in the stub's size, so this looks for the block after it. */
static void skip_stub(struct unpacker *self, uint64_t next_size)
{
	uint64_t left = elf_file_info(self->packed)->size - self->at;
	size_t size = (size_t)MIN(left, MAX_STUB_BYTES);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	struct block block;

	if (!elf_file_read(self->packed, self->at, bytes, size))
		return;
	for (size_t at = 0; at + sizeof(block) <= size; at++) {
		block = decode_block(self, bytes + at);
		if (block.size == MIN(next_size, self->block_size) &&
		    block.packed_size && block.packed_size <= block.size &&
		    block.method <= METHOD_LZMA && !block.filter &&
		    !block.call_marker &&
		    (block.method || block.packed_size == block.size)) {
			self->at += at;
			return;
		}
	}
}

/* Where the next segment starts in the file after @offset, or else the file ends. */
static uint64_t next_segment(const struct unpacker *self,
			     const struct elf_file *elf, uint64_t offset)
{
	uint64_t next = self->size;

	elf_for_each_segment(seg, elf)
		if (seg->type == PT_LOAD && seg->file_size &&
		    seg->file_offset >= offset)
			next = MIN(next, seg->file_offset);
	return next;
}

static bool unpack_all(struct unpacker *self, const struct elf_file *elf,
		       uint32_t headers_size)
{
	bool past_stub = false;
	uint64_t total = 0;

	elf_for_each_segment(each, elf) {
		if (each->type != PT_LOAD)
			continue;
		/* Segments that overlap could ask for any amount of work. */
		total += MIN(each->file_size, UINT32_MAX);
		if (total > 2ULL * self->size ||
		    !unpack_range(self, each->file_offset ?: headers_size,
				  each->file_offset + each->file_size))
			return false;
	}
	elf_for_each_segment(each, elf) {
		uint64_t from = each->file_offset + each->file_size;
		uint64_t to = next_segment(self, elf, from);

		if (each->type != PT_LOAD || from >= to)
			continue;
		if (!past_stub)
			skip_stub(self, to - from);
		past_stub = true;
		total += to - from;
		if (total > 2ULL * self->size || !unpack_range(self, from, to))
			return false;
	}
	return true;
}

/* Reads the @size bytes that start with the first magic word, or else the last. */
static bool find_magic(struct unpacker *self, bool last, void *out, size_t size)
{
	uint64_t file_size = elf_file_info(self->packed)->size;
	size_t length = (size_t)MIN(file_size, SEARCH_BYTES);
	uint64_t start = last ? file_size - length : 0;
	char bytes[SEARCH_BYTES];

	if (length < size || !elf_file_read(self->packed, start, bytes, length))
		return false;
	for (size_t i = 0; i <= length - size; i++) {
		size_t at = last ? length - size - i : i;

		if (!memcmp(bytes + at, MAGIC, strlen(MAGIC))) {
			memcpy(out, bytes + at, size);
			self->at = start + at + size;
			return true;
		}
	}
	return false;
}

size_t upx_unpacked_size(struct elf_file *packed)
{
	struct unpacker self = { .packed = packed };
	struct prologue prologue;

	return find_magic(&self, false, &prologue, sizeof(prologue)) ?
		       to_host(&self, prologue.file_size) :
		       0;
}

void *upx_unpack(struct elf_file *packed, size_t limit, size_t *size)
{
	struct unpacker self = { .packed = packed, .checksum = 1 };
	AUTO_FREE uint8_t *out = NULL;
	AUTO_ELF_FILE struct elf_file *headers = NULL;
	struct prologue prologue;
	struct trailer trailer;
	uint32_t headers_size;

	if (!find_magic(&self, true, &trailer, sizeof(trailer)) ||
	    !find_magic(&self, false, &prologue, sizeof(prologue)) ||
	    to_host(&self, prologue.file_size) > limit)
		return NULL;
	self.size = to_host(&self, prologue.file_size);
	self.block_size = to_host(&self, prologue.block_size);
	self.out = out = xcalloc(1, self.size);
	headers_size = unpack_block(&self, 0, self.size);
	error_free(elf_file_from_lent_memory(out, headers_size, "", &headers));
	*size = self.size;
	if (!headers || !unpack_all(&self, headers, headers_size) ||
	    self.checksum != to_host(&self, trailer.checksum))
		return NULL;
	return TAKE(out);
}
