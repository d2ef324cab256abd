/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A checked cursor over protocol buffers. Generated code would hold a whole
 * profile twice, and could not say where a bad one goes wrong.
 */
#ifndef EHPROF_FORMATS_PROTOBUF_H
#define EHPROF_FORMATS_PROTOBUF_H

#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

/* The first failure sticks, and ends every loop over the input. */
struct wire_input {
	const uint8_t *start, *end;
	struct error *err;
};

struct wire {
	struct wire_input *input;
	const uint8_t *at, *end;
};

struct wire_field {
	const uint8_t *start;
	uint64_t number;
	unsigned int type;
	struct wire value;
};

/* Fails with "at byte N: ...", unless something has already. */
void wire_fail(struct wire_input *input, const uint8_t *at, const char *format,
	       ...) PRINTF_LIKE(3, 4);
/* Returns false at the end of @message, or after a failure. */
bool wire_next(struct wire *message, struct wire_field *field);

/* Each fails if the field has another type, and then gives 0 or nothing. */
uint64_t wire_number(const struct wire_field *field);
struct wire wire_bytes(const struct wire_field *field);
/* A list of numbers, packed or not, for wire_take(). */
struct wire wire_numbers(const struct wire_field *field);

bool wire_take_long(struct wire *wire, uint64_t *number);

/* Returns false at the end of @wire, or if the number is malformed. */
static inline bool wire_take(struct wire *wire, uint64_t *number)
{
	if (wire->at == wire->end)
		return false;
	if (*wire->at & 0x80)
		return wire_take_long(wire, number);
	*number = *wire->at++;
	return true;
}

#endif
