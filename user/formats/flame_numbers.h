/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The numbers in a flame graph's page. There are millions, which as JSON would
 * take twice the room and most of the time to open it. Each is in base 32, most
 * significant digit first. A digit is written as '?' plus its value, plus 32 if
 * another follows, so none is special in HTML.
 */
#ifndef EHPROF_FORMATS_FLAME_NUMBERS_H
#define EHPROF_FORMATS_FLAME_NUMBERS_H

#include "util/buf.h"

static inline void flame_add_number(struct buf *out, uint64_t number)
{
	char text[13], *start = text + sizeof(text);

	*--start = (char)('?' + number % 32);
	while (number /= 32)
		*--start = (char)('?' + 32 + number % 32);
	buf_add(out, start, (size_t)(text + sizeof(text) - start));
}

#endif
