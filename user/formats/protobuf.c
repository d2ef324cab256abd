// SPDX-License-Identifier: GPL-2.0-or-later
/* The wire format of protocol buffers. */
#include "formats/protobuf.h"

#include <inttypes.h>

enum {
	VARINT = 0,
	FIXED64 = 1,
	BYTES = 2,
	FIXED32 = 5
};

void protobuf_fail(struct protobuf_input *input, const uint8_t *at,
		   const char *format, ...)
{
	AUTO_FREE char *text = NULL;

	if (input->err)
		return;
	text = FORMAT_ARGUMENTS(format);
	input->err = error_new("at byte %td: %s", at - input->start, text);
}

static bool fail_short(struct protobuf_cursor *cursor, const uint8_t *at)
{
	protobuf_fail(cursor->input, at, "%s",
		      cursor->end == cursor->input->end ?
			      "truncated: this field runs past the end" :
			      "this field runs past the end of its message");
	cursor->at = cursor->end;
	return false;
}

bool protobuf_take_long(struct protobuf_cursor *cursor, uint64_t *number)
{
	const uint8_t *at = cursor->at;
	uint64_t sum = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		if (at == cursor->end)
			return fail_short(cursor, cursor->at);
		sum |= (uint64_t)(*at & 0x7f) << shift;
		if (!(*at++ & 0x80)) {
			cursor->at = at;
			*number = sum;
			return true;
		}
	}
	protobuf_fail(cursor->input, cursor->at,
		      "a number is longer than 64 bits");
	cursor->at = cursor->end;
	return false;
}

bool protobuf_next(struct protobuf_cursor *message,
		   struct protobuf_field *field)
{
	uint64_t tag, size = 0;

	field->start = message->at;
	if (message->input->err || !protobuf_take(message, &tag))
		return false;
	field->number = tag >> 3;
	field->type = tag & 7;
	field->value = *message;
	if (field->number && (field->type == VARINT || field->type == BYTES)) {
		if (!protobuf_take(message, &size))
			return fail_short(message, field->start);
		if (field->type == BYTES)
			field->value = *message;
		else
			size = 0;
	} else if (field->number &&
		   (field->type == FIXED64 || field->type == FIXED32)) {
		size = field->type == FIXED64 ? 8 : 4;
	} else {
		protobuf_fail(message->input, field->start,
			      "0x%" PRIx64 " is not the tag of a field", tag);
		return false;
	}
	if (size > (size_t)(message->end - message->at))
		return fail_short(message, field->start);
	message->at += size;
	field->value.end = message->at;
	return true;
}

static struct protobuf_cursor value_if(const struct protobuf_field *field,
				       bool fits)
{
	struct protobuf_cursor value = field->value;

	if (!fits) {
		protobuf_fail(value.input, field->start,
			      "field %" PRIu64 " has the wrong type",
			      field->number);
		value.at = value.end;
	}
	return value;
}

uint64_t protobuf_number(const struct protobuf_field *field)
{
	struct protobuf_cursor value = value_if(field, field->type == VARINT);
	uint64_t number = 0;

	protobuf_take(&value, &number);
	return number;
}

struct protobuf_cursor protobuf_bytes(const struct protobuf_field *field)
{
	return value_if(field, field->type == BYTES);
}

struct protobuf_cursor protobuf_numbers(const struct protobuf_field *field)
{
	return value_if(field, field->type == VARINT || field->type == BYTES);
}
