// SPDX-License-Identifier: GPL-2.0-or-later
/* What a check of the machine found, as text or JSON. */
#include "check/findings.h"

#include "util/text.h"

static const char *const severity_names[] = {
	[SEVERITY_OK] = "ok",
	[SEVERITY_WARNING] = "warning",
	[SEVERITY_FAILED] = "failed",
};

void findings_free(struct findings *findings)
{
	vec_for_each(finding, &findings->list) {
		free(finding->detail);
		free(finding->fix);
	}
	vec_free(&findings->list);
}

void findings_add(struct findings *findings, enum severity severity,
		  const char *id, const char *format, ...)
{
	vec_push(&findings->list, { id, severity, FORMAT_ARGUMENTS(format) });
}

void findings_fix(struct findings *findings, const char *format, ...)
{
	struct finding *last = &findings->list.items[findings->list.count - 1];

	free(last->fix);
	last->fix = FORMAT_ARGUMENTS(format);
}

bool findings_failed(const struct findings *findings)
{
	vec_for_each(finding, &findings->list)
		if (finding->severity == SEVERITY_FAILED)
			return true;
	return false;
}

void findings_write_text(const struct findings *findings, struct buf *out)
{
	vec_for_each(finding, &findings->list) {
		buf_printf(out, "%-8s %-15s ",
			   severity_names[finding->severity], finding->id);
		text_add_printable(out, finding->detail);
		if (finding->fix) {
			buf_printf(out, "\n%-24s fix: ", "");
			text_add_printable(out, finding->fix);
		}
		buf_add_char(out, '\n');
	}
	buf_printf(out, "\nThis machine %s.\n",
		   findings_failed(findings) ? "cannot be profiled yet" :
					       "can be profiled");
}

void findings_write_json(const struct findings *findings, struct buf *out)
{
	buf_printf(out, "{\"ok\": %s, \"checks\": [",
		   findings_failed(findings) ? "false" : "true");
	vec_for_each(finding, &findings->list) {
		buf_printf(
			out,
			"%s\n  {\"id\": \"%s\", \"status\": \"%s\", \"detail\": ",
			finding == findings->list.items ? "" : ",", finding->id,
			severity_names[finding->severity]);
		text_add_json(out, finding->detail);
		buf_add_text(out, ", \"fix\": ");
		if (finding->fix)
			text_add_json(out, finding->fix);
		else
			buf_add_text(out, "null");
		buf_add_char(out, '}');
	}
	buf_add_text(out, "\n]}\n");
}
