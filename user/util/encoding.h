/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text files as editors and shells save them. */
#ifndef EHPROF_UTIL_ENCODING_H
#define EHPROF_UTIL_ENCODING_H

#include "util/buf.h"

/* Turns marked UTF-16 to UTF-8, drops the mark, and ends each line with LF. */
void encoding_normalize(struct buf *text);

#endif
