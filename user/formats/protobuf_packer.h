/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Appends protocol buffer fields numbered below 16. It is for a profile's long
 * tables, where generated code takes several times as many instructions.
 */
#ifndef EHPROF_FORMATS_PROTOBUF_PACKER_H
#define EHPROF_FORMATS_PROTOBUF_PACKER_H

#include "util/buf.h"

#define PACK_MAX_FIELD_BYTES 11

/* These leave @out without its closing NUL until pack_end(). */
static inline void pack_varint(struct buf *out, uint64_t number)
{
	char *at;

	if (out->capacity - out->size <= PACK_MAX_FIELD_BYTES)
		buf_reserve(out, PACK_MAX_FIELD_BYTES);
	for (at = out->data + out->size; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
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

/* Opens a message, a string or a packed list. Pass the result to pack_end(). */
static inline size_t pack_begin(struct buf *out, unsigned int field)
{
	pack_varint(out, field << 3 | 2);
	pack_varint(out, 0);
	return out->size;
}

static inline void pack_end(struct buf *out, size_t start)
{
	size_t size = out->size - start, more = 0;

	for (size_t rest = size; rest >= 0x80; rest >>= 7)
		more++;
	if (more) {
		buf_reserve(out, more);
		memmove(out->data + start + more, out->data + start, size);
		out->size += more;
	}
	for (start--; size >= 0x80; size >>= 7)
		out->data[start++] = (char)(size | 0x80);
	out->data[start] = (char)size;
	out->data[out->size] = '\0';
}

static inline void pack_text(struct buf *out, unsigned int field,
			     const char *text)
{
	size_t start = pack_begin(out, field);

	buf_add_text(out, text);
	pack_end(out, start);
}

/* An empty list is left out. */
static inline void pack_list(struct buf *out, unsigned int field,
			     const uint32_t *numbers, size_t count)
{
	size_t start;

	if (!count)
		return;
	start = pack_begin(out, field);
	for (size_t i = 0; i < count; i++)
		pack_varint(out, numbers[i]);
	pack_end(out, start);
}

/* Opens a message, and gives its fields 1, 2 and so on the numbers that follow. */
#define PACK_BEGIN(out, field, ...)                                        \
	__extension__({                                                    \
		const uint64_t numbers_[] = { __VA_ARGS__ };               \
		size_t start_ = pack_begin(out, field);                    \
		for (unsigned int i_ = 0; i_ < ARRAY_SIZE(numbers_); i_++) \
			pack_number(out, i_ + 1, numbers_[i_]);            \
		start_;                                                    \
	})
/* Likewise for a message that holds nothing else. */
#define PACK_MESSAGE(out, ...) pack_end(out, PACK_BEGIN(out, __VA_ARGS__))

#endif
