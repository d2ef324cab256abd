/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handling of text that anybody may have chosen. */
#ifndef EHPROF_UTIL_TEXT_H
#define EHPROF_UTIL_TEXT_H

#include "util/buf.h"

#define UTF8_MARK "\xef\xbb\xbf"

/* Decodes one character and returns its length, or 0 if it is not UTF-8. */
size_t text_decode(const char *text, size_t size, uint32_t *character);
bool text_is_utf8(const char *text, size_t size);
/* Adds @text with each byte that is not UTF-8 written as \xNN. */
void text_add_utf8(struct buf *out, const char *text, size_t size);
/* Likewise for control characters, so that it is one harmless line. */
void text_add_printable(struct buf *out, const char *text);
char *text_printable(const char *text);
/* Adds a JSON string with its quotes, which is also safe inside <script>. */
void text_add_json(struct buf *out, const char *text);
/* Adds text for an HTML element or a quoted attribute. */
void text_add_html(struct buf *out, const char *text);
/* Turns marked UTF-16 to UTF-8, drops the mark, and ends each line with LF. */
void text_normalize(struct buf *text);

/* Copies at most @length bytes of @text, and as many as fit in @room with a NUL. */
void text_copy(char *to, size_t room, const char *text, size_t length);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_basename(const char *path);
/* The edit distance, ignoring case, or -1 if it is too far for a typo. */
int text_typo_distance(const char *typed, const char *word);

#endif
