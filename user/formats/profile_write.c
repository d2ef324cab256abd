// SPDX-License-Identifier: GPL-2.0-or-later
/* Picks a format by its name or by a file's extension. */
#include "formats/profile_write.h"

#include <strings.h>

#include "formats/format_writers.h"
#include "util/text.h"

static const char *const names[] = {
	[FORMAT_PPROF] = "pprof",     [FORMAT_FOLDED] = "folded",
	[FORMAT_HTML] = "html",	      [FORMAT_TEXT] = "text",
	[FORMAT_FIREFOX] = "firefox",
};

static const struct {
	const char *text;
	enum format format;
} extensions[] = {
	{ ".pprof", FORMAT_PPROF },	 { ".pb", FORMAT_PPROF },
	{ ".gz", FORMAT_PPROF },	 { ".folded", FORMAT_FOLDED },
	{ ".collapsed", FORMAT_FOLDED }, { ".html", FORMAT_HTML },
	{ ".htm", FORMAT_HTML },
#if WITH_ANALYSIS
	{ ".json", FORMAT_FIREFOX },
#endif
};

struct error *profile_format_parse(const char *name, enum format *format)
{
	if (!WITH_ANALYSIS && !strcasecmp(name, names[FORMAT_FIREFOX]))
		return error_not_built("timelines", "ANALYSIS");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(name, names[i])) {
			*format = (enum format)i;
			return NULL;
		}
	}
	return error_usage(
		"unknown format '%s': choose pprof, folded, html, text or firefox",
		name);
}

enum format profile_format_from_path(const char *path, enum format fallback)
{
	const char *dot = path ? strrchr(text_basename(path), '.') : NULL;

	for (size_t i = 0; dot && i < ARRAY_SIZE(extensions); i++)
		if (!strcasecmp(dot, extensions[i].text))
			return extensions[i].format;
	return fallback;
}

struct error *profile_write(enum format format, const struct profile *profile,
			    struct buf *out)
{
	struct view view = view_of(profile);

	switch (format) {
	case FORMAT_PPROF:
		return pprof_write(profile, out);
	case FORMAT_FOLDED:
		view.value = folded_value(profile);
		return folded_write(&view, out);
	case FORMAT_HTML:
		return flame_graph_write(&view, out);
	case FORMAT_FIREFOX:
		return WITH_ANALYSIS ? firefox_write(&view, out) : NULL;
	case FORMAT_TEXT:
		text_report_write(&view, BY_SELF, 0, out);
		break;
	}
	return NULL;
}
