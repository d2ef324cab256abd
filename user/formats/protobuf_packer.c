// SPDX-License-Identifier: GPL-2.0-or-later
/* Appends protocol buffer fields of any length. */
#include "formats/protobuf_packer.h"

#define MAX_UINT32_BYTES 5

void pack_end_nested(struct buf *out, const size_t *starts, size_t count)
{
	size_t sizes[PACK_MAX_NESTED], extra[PACK_MAX_NESTED];
	size_t end = out->size, more = 0;

	for (size_t i = count; i--;) {
		sizes[i] = end + more - starts[i];
		extra[i] = 0;
		for (size_t rest = sizes[i]; rest >= 0x80; rest >>= 7)
			extra[i]++;
		more += extra[i];
	}
	buf_reserve(out, more);
	buf_commit(out, more);
	for (size_t i = count; i--;) {
		memmove(out->data + starts[i] + more, out->data + starts[i],
			end - starts[i]);
		more -= extra[i];
		end = starts[i] - 1;
		pack_varint_at(out->data + end + more, sizes[i]);
	}
}

void pack_bytes(struct buf *out, unsigned int field, const void *bytes,
		size_t size)
{
	char *at = pack_room(out, PACK_MAX_FIELD_BYTES + size);

	*at = (char)(field << 3 | 2);
	at = pack_varint_at(at + 1, size);
	out->size = (size_t)(at - out->data) + size;
	at[size] = '\0';
	memcpy(at, bytes, size);
}

void pack_text(struct buf *out, unsigned int field, const char *text)
{
	pack_bytes(out, field, text, strlen(text));
}

void pack_list(struct buf *out, unsigned int field, const uint32_t *numbers,
	       size_t count)
{
	size_t start;
	char *at;

	if (!count)
		return;
	start = pack_begin(out, field);
	at = pack_room(out, count * MAX_UINT32_BYTES);
	for (size_t i = 0; i < count; i++)
		at = pack_varint_at(at, numbers[i]);
	out->size = (size_t)(at - out->data);
	pack_end(out, start);
}
