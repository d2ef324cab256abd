/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers of 1 to 8 bytes in either byte order, at any alignment. */
#ifndef EHPROF_ELF_BYTE_ORDER_H
#define EHPROF_ELF_BYTE_ORDER_H

#include "ehprof/unwind/cursor.h"

#define HOST_IS_BIG_ENDIAN EHPROF_BIG_ENDIAN

static inline uint64_t load_number(const void *bytes, size_t size,
				   bool is_big_endian)
{
	struct ehprof_cursor cur;

	cursor_init(&cur, bytes, size);
	cursor_set_swapped(&cur, is_big_endian != HOST_IS_BIG_ENDIAN);
	return cursor_unsigned(&cur, (unsigned int)size);
}

/* Stores the low @size bytes of @value. */
static inline void store_number(void *bytes, uint64_t value, size_t size,
				bool is_big_endian)
{
	if (is_big_endian != HOST_IS_BIG_ENDIAN)
		value = __builtin_bswap64(value);
	memcpy(bytes, (char *)&value + (is_big_endian ? 8 - size : 0), size);
}

#endif
