/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The page at /, which lists the top processes. */
#ifndef EHPROF_SERVICE_SERVER_INDEX_PAGE_H
#define EHPROF_SERVICE_SERVER_INDEX_PAGE_H

#include "service/status.h"

void index_page_write(const struct top_processes *top, struct buf *out);

#endif
