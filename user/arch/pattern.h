/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Byte patterns, written in hex, in which a dot stands for any digit. */
#ifndef EHPROF_ARCH_PATTERN_H
#define EHPROF_ARCH_PATTERN_H

#include <string.h>

#include "elf/byte_order.h"

static inline unsigned int pattern_digit(char digit)
{
	return (unsigned int)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

/* Whether the @size bytes at @code start with the pattern @hex. */
static inline bool pattern_matches(const uint8_t *code, size_t size,
				   const char *hex)
{
	for (size_t i = 0; hex[i]; i++)
		if (i / 2 >= size ||
		    (hex[i] != '.' &&
		     pattern_digit(hex[i]) !=
			     (code[i / 2] >> (i % 2 ? 0 : 4) & 15u)))
			return false;
	return true;
}

/* For the instruction sets that are always little-endian. */
static inline uint32_t load_u32(const uint8_t *bytes)
{
	return (uint32_t)load_number(bytes, 4, false);
}

static inline uint64_t load_u64(const uint8_t *bytes)
{
	return (uint64_t)load_u32(bytes + 4) << 32 | load_u32(bytes);
}

#endif
