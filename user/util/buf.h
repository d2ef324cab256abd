/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A growable run of bytes, always followed by a NUL. All zero is empty. */
#ifndef EHPROF_UTIL_BUF_H
#define EHPROF_UTIL_BUF_H

#include "util/memory.h"

struct buf {
	char *data; /* NULL until something is added */
	size_t size, capacity;
};

#define AUTO_BUF CLEANUP(buf_free)

void buf_free(struct buf *buf);
/* Returns room for @size bytes at the end, to be followed by buf_commit(). */
void *buf_reserve(struct buf *buf, size_t size);
void buf_commit(struct buf *buf, size_t size);
void buf_truncate(struct buf *buf, size_t size);
/* Gives back the room to grow. */
void buf_shrink(struct buf *buf);
void buf_add(struct buf *buf, const void *bytes, size_t size);
void buf_add_char(struct buf *buf, char byte);
void buf_add_text(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Never NULL. */
const char *buf_text(const struct buf *buf);
/* Hands over the text, never NULL, and leaves @buf empty. */
char *buf_take(struct buf *buf);

#endif
