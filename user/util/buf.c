// SPDX-License-Identifier: GPL-2.0-or-later
/* A growable run of bytes. */
#include "util/buf.h"

#include "util/vec.h"

void buf_free(struct buf *buf)
{
	free(buf->data);
	memset(buf, 0, sizeof(*buf));
}

void *buf_reserve(struct buf *buf, size_t size)
{
	if (!buf->data || buf->capacity - buf->size <= size) {
		buf->data = vec_grow(buf->data, buf->size + 1, size,
				     &buf->capacity, 1);
		buf->data[buf->size] = '\0';
	}
	return buf->data + buf->size;
}

void buf_commit(struct buf *buf, size_t size)
{
	buf->size += size;
	buf->data[buf->size] = '\0';
}

void buf_truncate(struct buf *buf, size_t size)
{
	if (size < buf->size) {
		buf->size = size;
		buf->data[size] = '\0';
	}
}

void buf_shrink(struct buf *buf)
{
	if (!buf->data)
		return;
	buf->capacity = buf->size + 1;
	buf->data = xreallocarray(buf->data, buf->capacity, 1);
}

void buf_add(struct buf *buf, const void *bytes, size_t size)
{
	void *room = buf_reserve(buf, size);

	if (size)
		memcpy(room, bytes, size);
	buf_commit(buf, size);
}

void buf_add_char(struct buf *buf, char byte)
{
	*(char *)buf_reserve(buf, 1) = byte;
	buf_commit(buf, 1);
}

void buf_add_text(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	AUTO_FREE char *text = FORMAT_ARGUMENTS(format);

	buf_add_text(buf, text);
}

const char *buf_text(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
	char *text = buf->data ? buf->data : xstrdup("");

	memset(buf, 0, sizeof(*buf));
	return text;
}
