/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a check of the machine found, as text or JSON. */
#ifndef EHPROF_CHECK_FINDINGS_H
#define EHPROF_CHECK_FINDINGS_H

#include <stdbool.h>

#include "util/buf.h"
#include "util/vec.h"

enum severity {
	SEVERITY_OK,
	SEVERITY_WARNING, /* profiles will be poorer */
	SEVERITY_FAILED, /* there will be none */
};

struct finding {
	const char *id; /* for scripts, so it never changes */
	enum severity severity;
	char *detail, *fix; /* @fix may be NULL */
};

struct findings {
	VEC(struct finding) list;
};

void findings_free(struct findings *findings);
void findings_add(struct findings *findings, enum severity severity,
		  const char *id, const char *format, ...) PRINTF_LIKE(4, 5);
/* Says what to do about the last finding. */
void findings_fix(struct findings *findings, const char *format, ...)
	PRINTF_LIKE(2, 3);
bool findings_failed(const struct findings *findings);

void findings_write_text(const struct findings *findings, struct buf *out);
void findings_write_json(const struct findings *findings, struct buf *out);

#endif
