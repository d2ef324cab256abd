/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one way to read unwind data. A read past the end gives 0, empties the
 * cursor and marks it failed, so a parser checks once, before it uses a result.
 */
#ifndef EHPROF_UNWIND_CURSOR_H
#define EHPROF_UNWIND_CURSOR_H

#include "ehprof/unwind/platform.h"

#define EHPROF_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct ehprof_cursor {
	const u8 *pos, *end;
	bool failed;
	bool swapped; /* its numbers are not in this machine's byte order */
};

/* Only the reader meets other machines' files, so the module tests nothing. */
#ifdef __KERNEL__
#define cursor_is_swapped(cur) false
#define cursor_set_swapped(cur, value) ((void)0)
#else
#define cursor_is_swapped(cur) ((cur)->swapped)
#define cursor_set_swapped(cur, value) ((cur)->swapped = (value))
#endif

static __always_inline void cursor_init(struct ehprof_cursor *cur,
					const u8 *bytes, size_t size)
{
	cur->pos = bytes;
	cur->end = bytes + size;
	cur->failed = false;
	cursor_set_swapped(cur, false);
}

static __always_inline size_t cursor_left(const struct ehprof_cursor *cur)
{
	return (size_t)(cur->end - cur->pos);
}

/* The extra steps for an instruction at @start, whose operands can be long. */
static __always_inline s32 cursor_steps_since(const struct ehprof_cursor *cur,
					      const u8 *start)
{
	return cur->pos > start ? (s32)((size_t)(cur->pos - start) / 4) : 0;
}

static __always_inline void cursor_fail(struct ehprof_cursor *cur)
{
	cur->pos = cur->end;
	cur->failed = true;
}

/* @len is 64-bit so that a length from the file cannot wrap on a 32-bit CPU. */
static __always_inline bool cursor_skip(struct ehprof_cursor *cur, u64 len)
{
	if (ehprof_rarely(len > cursor_left(cur))) {
		cursor_fail(cur);
		return false;
	}
	cur->pos += len;
	return true;
}

/* Splits the next @len bytes off as @part, which may be @cur itself. */
static __always_inline bool cursor_split(struct ehprof_cursor *cur, u64 len,
					 struct ehprof_cursor *part)
{
	const u8 *start = cur->pos;

	if (!cursor_skip(cur, len))
		return false;
	part->end = cur->pos;
	part->pos = start;
	part->failed = false;
	cursor_set_swapped(part, cur->swapped);
	return true;
}

static __always_inline u8 cursor_u8(struct ehprof_cursor *cur)
{
	return cursor_skip(cur, 1) ? cur->pos[-1] : 0;
}

/* A number of @size bytes, at most 8. */
static __always_inline u64 cursor_unsigned(struct ehprof_cursor *cur,
					   unsigned int size)
{
	u64 value = 0;

	if (cursor_skip(cur, size))
		__builtin_memcpy((u8 *)&value +
					 (EHPROF_BIG_ENDIAN ? 8 - size : 0),
				 cur->pos - size, size);
	if (ehprof_rarely(cursor_is_swapped(cur)) && size)
		value = __builtin_bswap64(value) >> (64 - 8 * size);
	return value;
}

static __always_inline u64 ehprof_extend_sign(u64 value, unsigned int bits)
{
	u64 sign = 1ULL << (bits - 1);

	return (value ^ sign) - sign;
}

static __always_inline u64 cursor_signed(struct ehprof_cursor *cur,
					 unsigned int size)
{
	return ehprof_extend_sign(cursor_unsigned(cur, size), 8 * size);
}

static __always_inline u64 cursor_leb(struct ehprof_cursor *cur, bool is_signed)
{
	u8 byte = cursor_u8(cur);
	u64 value = byte & 0x7f;
	unsigned int bits = 7;

	while (ehprof_rarely(byte & 0x80)) {
		if (bits > 63) {
			cursor_fail(cur);
			return 0;
		}
		byte = cursor_u8(cur);
		value |= (u64)(byte & 0x7f) << bits;
		bits += 7;
	}
	return is_signed && bits < 64 ? ehprof_extend_sign(value, bits) : value;
}

static __always_inline u64 cursor_uleb(struct ehprof_cursor *cur)
{
	return cursor_leb(cur, false);
}

/* In two's complement, so that sums of these wrap and never overflow. */
static __always_inline u64 cursor_sleb(struct ehprof_cursor *cur)
{
	return cursor_leb(cur, true);
}

#endif
