// SPDX-License-Identifier: GPL-2.0-or-later
/* The wire format of protocol buffers. */
#include "formats/protobuf.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
	VARINT = 0,
	FIXED64 = 1,
	BYTES = 2,
	FIXED32 = 5
};

void wire_fail(struct wire_input *input, const uint8_t *at, const char *format,
	       ...)
{
	va_list args;
	char *text;

	if (input->err)
		return;
	va_start(args, format);
	text = xvasprintf(format, args);
	va_end(args);
	input->err = error_new("at byte %td: %s", at - input->start, text);
	free(text);
}

static bool fail_short(struct wire *wire, const uint8_t *at)
{
	wire_fail(wire->input, at, "%s",
		  wire->end == wire->input->end ?
			  "truncated: this field runs past the end" :
			  "this field runs past the end of its message");
	wire->at = wire->end;
	return false;
}

bool wire_take_long(struct wire *wire, uint64_t *number)
{
	const uint8_t *at = wire->at;
	uint64_t sum = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		if (at == wire->end)
			return fail_short(wire, wire->at);
		sum |= (uint64_t)(*at & 0x7f) << shift;
		if (!(*at++ & 0x80)) {
			wire->at = at;
			*number = sum;
			return true;
		}
	}
	wire_fail(wire->input, wire->at, "a number is longer than 64 bits");
	wire->at = wire->end;
	return false;
}

bool wire_next(struct wire *message, struct wire_field *field)
{
	uint64_t tag, size = 0;

	field->start = message->at;
	if (message->input->err || !wire_take(message, &tag))
		return false;
	field->number = tag >> 3;
	field->type = tag & 7;
	field->value = *message;
	if (field->number && field->type == VARINT) {
		if (!wire_take(message, &size))
			return fail_short(message, field->start);
		size = 0;
	} else if (field->number && field->type == BYTES) {
		if (!wire_take(message, &size))
			return fail_short(message, field->start);
		field->value = *message;
	} else if (field->number &&
		   (field->type == FIXED64 || field->type == FIXED32)) {
		size = field->type == FIXED64 ? 8 : 4;
	} else {
		wire_fail(message->input, field->start,
			  "0x%" PRIx64 " is not the tag of a field", tag);
		return false;
	}
	if (size > (size_t)(message->end - message->at))
		return fail_short(message, field->start);
	message->at += size;
	field->value.end = message->at;
	return true;
}

static struct wire value_if(const struct wire_field *field, bool fits)
{
	struct wire value = field->value;

	if (!fits) {
		wire_fail(value.input, field->start,
			  "field %" PRIu64 " has the wrong type",
			  field->number);
		value.at = value.end;
	}
	return value;
}

uint64_t wire_number(const struct wire_field *field)
{
	struct wire value = value_if(field, field->type == VARINT);
	uint64_t number = 0;

	wire_take(&value, &number);
	return number;
}

struct wire wire_bytes(const struct wire_field *field)
{
	return value_if(field, field->type == BYTES);
}

struct wire wire_numbers(const struct wire_field *field)
{
	return value_if(field, field->type == VARINT || field->type == BYTES);
}
