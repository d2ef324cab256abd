/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Appends protocol buffer fields numbered below 16. It is for a profile's long
 * tables, where generated code takes several times as many instructions.
 */
#ifndef EHPROF_FORMATS_PROTOBUF_PACKER_H
#define EHPROF_FORMATS_PROTOBUF_PACKER_H

#include "util/buf.h"

#define PACK_MAX_FIELD_BYTES 11
#define PACK_MAX_NESTED 4

/* Gives room for @size bytes, and a NUL. */
static inline char *pack_room(struct buf *out, size_t size)
{
	if (out->capacity - out->size <= size)
		buf_reserve(out, size);
	return out->data + out->size;
}

static inline char *pack_varint_at(char *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at = (char)number;
	return at + 1;
}

/* These leave @out without its closing NUL until pack_end(). */
static inline void pack_varint(struct buf *out, uint64_t number)
{
	char *at = pack_varint_at(pack_room(out, PACK_MAX_FIELD_BYTES), number);

	out->size = (size_t)(at - out->data);
}

/* A zero is left out, as it is the default. */
static inline void pack_number(struct buf *out, unsigned int field,
			       uint64_t number)
{
	if (!number)
		return;
	pack_varint(out, field << 3);
	pack_varint(out, number);
}

/*
 * Opens a message whose fields 1, 2 and so on are @count @numbers. With none, it
 * also opens a string or a packed list. Pass the result to pack_end().
 */
static inline size_t pack_begin_with(struct buf *out, unsigned int field,
				     const uint64_t *numbers, size_t count)
{
	char *head = pack_room(out, 2 + count * PACK_MAX_FIELD_BYTES);
	size_t start = out->size + 2;
	char *at = head + 2;

	*head = (char)(field << 3 | 2);
	UNROLL
	for (size_t i = 0; i < count; i++) {
		if (!numbers[i])
			continue;
		*at = (char)((i + 1) << 3);
		at = pack_varint_at(at + 1, numbers[i]);
	}
	out->size = start + (size_t)(at - head - 2);
	return start;
}

static inline size_t pack_begin(struct buf *out, unsigned int field)
{
	return pack_begin_with(out, field, NULL, 0);
}

/*
 * Ends @count fields, each inside the one before it, and moves their contents just
 * once to make room for sizes of more than one byte.
 */
void pack_end_nested(struct buf *out, const size_t *starts, size_t count);

static inline void pack_end(struct buf *out, size_t start)
{
	size_t end = out->size;
	char *data = out->data;

	if (end - start >= 0x80) {
		pack_end_nested(out, (size_t[]){ start }, 1);
		return;
	}
	data[start - 1] = (char)(end - start);
	data[end] = '\0';
}

void pack_bytes(struct buf *out, unsigned int field, const void *bytes,
		size_t size);
void pack_text(struct buf *out, unsigned int field, const char *text);
/* An empty list is left out. */
void pack_list(struct buf *out, unsigned int field, const uint32_t *numbers,
	       size_t count);

#define PACK_BEGIN(out, field, ...)                                          \
	__extension__({                                                      \
		const uint64_t numbers_[] = { __VA_ARGS__ };                 \
		pack_begin_with(out, field, numbers_, ARRAY_SIZE(numbers_)); \
	})
/* For a message that holds nothing but numbers. */
#define PACK_MESSAGE(out, ...) pack_end(out, PACK_BEGIN(out, __VA_ARGS__))

#endif
