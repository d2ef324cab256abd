/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A checked cursor over protocol buffers. Generated code would hold a whole
 * profile twice, and could not say where a bad one goes wrong.
 */
#ifndef EHPROF_FORMATS_PROTOBUF_H
#define EHPROF_FORMATS_PROTOBUF_H

#include "util/error.h"

/* The fields of Profile in pprof.proto. */
enum pprof_field {
	PPROF_TYPES = 1,
	PPROF_SAMPLES,
	PPROF_MAPPINGS,
	PPROF_LOCATIONS,
	PPROF_FUNCTIONS,
	PPROF_STRINGS,
	PPROF_TIME = 9,
	PPROF_DURATION,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_COMMENTS,
	PPROF_DEFAULT_TYPE,
};

/* The first failure sticks, and ends every loop over the input. */
struct protobuf_input {
	const uint8_t *start, *end;
	struct error *err;
};

struct protobuf_cursor {
	struct protobuf_input *input;
	const uint8_t *at, *end;
};

struct protobuf_field {
	const uint8_t *start;
	uint64_t number;
	unsigned int type;
	struct protobuf_cursor value;
};

/* Fails with "at byte N: ...", unless something has already. */
void protobuf_fail(struct protobuf_input *input, const uint8_t *at,
		   const char *format, ...) PRINTF_LIKE(3, 4);
/* Returns false at the end of @message, or after a failure. */
bool protobuf_next(struct protobuf_cursor *message,
		   struct protobuf_field *field);

/* Each fails if the field has another type, and then gives 0 or nothing. */
uint64_t protobuf_number(const struct protobuf_field *field);
struct protobuf_cursor protobuf_bytes(const struct protobuf_field *field);
/* A list of numbers, packed or not, for protobuf_take(). */
struct protobuf_cursor protobuf_numbers(const struct protobuf_field *field);

bool protobuf_take_long(struct protobuf_cursor *cursor, uint64_t *number);

/* Returns false at the end of @cursor, or if the number is malformed. */
static inline bool protobuf_take(struct protobuf_cursor *cursor,
				 uint64_t *number)
{
	if (cursor->at == cursor->end)
		return false;
	if (*cursor->at & 0x80)
		return protobuf_take_long(cursor, number);
	*number = *cursor->at++;
	return true;
}

#endif
