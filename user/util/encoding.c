// SPDX-License-Identifier: GPL-2.0-or-later
/* Text files as editors and shells save them. */
#include "util/encoding.h"

#include <stdint.h>
#include <string.h>

#include "util/text.h"

#define UTF8_MARK "\xef\xbb\xbf"

static void add_character(struct buf *out, uint32_t c)
{
	static const uint8_t first[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	buf_add_char(out, (char)(first[more] | c >> 6 * more));
	while (more--)
		buf_add_char(out, (char)(0x80 | (c >> 6 * more & 0x3f)));
}

/* By hand, since a static program has no iconv modules. */
static void decode_utf16(struct buf *text)
{
	AUTO_BUF struct buf source = *text;
	const uint8_t *bytes = (const uint8_t *)source.data;
	size_t high = bytes[0] == 0xff;
	uint32_t lead = 0;

	*text = (struct buf){ 0 };
	for (size_t at = 0; at + 1 < source.size; at += 2) {
		uint32_t unit = (uint32_t)bytes[at + high] << 8 |
				bytes[at + !high];

		if (lead && (unit & 0xfc00) == 0xdc00)
			unit = 0x10000 + ((lead & 0x3ff) << 10) +
			       (unit & 0x3ff);
		lead = (unit & ~0x3ffU) == 0xd800 ? unit : 0;
		if (!lead)
			add_character(text, unit);
	}
}

void encoding_normalize(struct buf *text)
{
	size_t from = 0, to = 0;

	if (text_starts_with(buf_text(text), "\xff\xfe") ||
	    text_starts_with(buf_text(text), "\xfe\xff"))
		decode_utf16(text);
	if (text_starts_with(buf_text(text), UTF8_MARK))
		from = strlen(UTF8_MARK);
	for (; from < text->size; from++) {
		if (text->data[from] != '\r')
			text->data[to++] = text->data[from];
		else if (text->data[from + 1] != '\n')
			text->data[to++] = '\n';
	}
	buf_truncate(text, to);
}
