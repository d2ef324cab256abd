/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a table of self and total amounts by function. */
#ifndef EHPROF_FORMATS_TEXT_REPORT_H
#define EHPROF_FORMATS_TEXT_REPORT_H

#include "profile/totals.h"

/* Appends at most @limit rows to @out, or all of them if it is 0. */
void text_report_write(const struct view *view, enum totals_order order,
		       size_t limit, struct buf *out);
/* Adds a name as tables show it: harmless, and with "[k]" if the kernel's. */
void text_report_add_name(struct buf *out, const struct name *name);

#endif
