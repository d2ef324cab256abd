/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A deflate stream (RFC 1951) for as few instructions as will do. */
#ifndef EHPROF_UTIL_FAST_DEFLATE_H
#define EHPROF_UTIL_FAST_DEFLATE_H

#include "util/buf.h"

/* Appends to @out. @size must be below 2 GiB. */
void fast_deflate(const void *bytes, size_t size, struct buf *out);

#endif
