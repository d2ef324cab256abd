/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of an instruction word, which count from bit 0 up. */
#ifndef EHPROF_ARCH_BIT_FIELDS_H
#define EHPROF_ARCH_BIT_FIELDS_H

#include <stdbool.h>
#include <stdint.h>

/* Even at -Os: each is one or two instructions, and a call would be more. */
#define BIT_FIELD_FUNCTION static inline __attribute__((always_inline))

BIT_FIELD_FUNCTION bool bit(uint32_t word, unsigned int at)
{
	return word >> at & 1;
}

BIT_FIELD_FUNCTION uint32_t field(uint32_t word, unsigned int low,
				  unsigned int bits)
{
	return word >> low & ((1u << bits) - 1);
}

BIT_FIELD_FUNCTION int32_t signed_field(uint32_t word, unsigned int low,
					unsigned int bits)
{
	return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

#endif
