// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a process's container and systemd unit from its control groups. */
#include "service/labels/cgroup.h"

#include <stdio.h>

#include "util/text.h"

#define HEX "0123456789abcdef"
#define COPY(to, text, length) text_copy(to, sizeof(to), text, length)

/*
 * "ID", "RUNTIME-ID" with ".scope" or not, or "SLICE:RUNTIME:ID" from a runtime
 * that takes systemd's form for a folder's name. A monitor is not inside.
 */
static bool read_container_id(const char *part, struct cgroup *out)
{
	const char *last = strrchr(part, ':') ? strrchr(part, ':') + 1 : part;
	const char *dash = strrchr(last, '-'), *id = dash ? dash + 1 : last;
	const char *end = id + strspn(id, HEX);

	if (end - id != CONTAINER_ID_DIGITS || strstr(part, "conmon") ||
	    (*end && strcmp(end, ".scope") != 0))
		return false;
	COPY(out->container_id, id, CONTAINER_ID_DIGITS);
	return true;
}

/* systemd writes a dash in a name as \x2d. */
static void set_name(const char *text, size_t length, struct cgroup *out)
{
	char *to = out->container_name;

	COPY(out->container_name, text, length);
	for (const char *from = to; *from; to++) {
		bool dash = text_starts_with(from, "\\x2d");

		*to = (char)(dash ? '-' : *from);
		from += dash ? strlen("\\x2d") : 1;
	}
	*to = '\0';
}

static bool read_container_name(const char *parent, const char *part,
				struct cgroup *out)
{
	static const char *const forms[][2] = {
		{ "lxc.payload.", "" },
		{ "machine-", ".scope" },
		{ "systemd-nspawn@", ".service" },
	};
	size_t length = strlen(part);

	if (!strcmp(parent, "lxc") || !strcmp(parent, "lxc.payload"))
		set_name(part, length, out);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		size_t head = strlen(forms[i][0]), tail = strlen(forms[i][1]);

		if (length > head + tail &&
		    text_starts_with(part, forms[i][0]) &&
		    text_ends_with(part, forms[i][1]))
			set_name(part + head, length - head - tail, out);
	}
	return *out->container_name;
}

/* The manager of a user's own units is no service of theirs. */
static bool is_unit(const char *part)
{
	return text_ends_with(part, ".service") &&
	       !text_starts_with(part, "user@") &&
	       !text_starts_with(part, "run-");
}

static void read_path(const char *path, struct cgroup *out)
{
	AUTO_FREE char *copy = xstrdup(path);
	const char *parent = "";
	size_t kept = 0;
	bool passing = false;
	char *rest;

	memset(out, 0, sizeof(*out));
	for (char *part = strtok_r(copy, "/", &rest); part;
	     parent = part, part = strtok_r(NULL, "/", &rest)) {
		size_t end = (size_t)(part - copy) + strlen(part);
		const char *instance = strchr(part, '@');

		if (read_container_id(part, out) ||
		    read_container_name(parent, part, out)) {
			*out->unit = '\0';
			kept = end;
			break;
		}
		if (is_unit(part) && instance)
			snprintf(out->unit, sizeof(out->unit), "%.*s@.service",
				 (int)(instance - part), part);
		else if (is_unit(part))
			COPY(out->unit, part, strlen(part));
		passing |= instance || text_ends_with(part, ".scope") ||
			   text_starts_with(part, "run-");
		if (!passing)
			kept = end;
	}
	COPY(out->path, path, kept);
}

static int worth(const struct cgroup *cgroup)
{
	if (*cgroup->container_id || *cgroup->container_name)
		return 3;
	return *cgroup->unit ? 2 : *cgroup->path != '\0';
}

/* Of several hierarchies, the one that says most wins, then the last listed. */
void cgroup_parse(const char *text, struct cgroup *out)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *rest;

	memset(out, 0, sizeof(*out));
	for (char *line = strtok_r(copy, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct cgroup candidate;

		strsep(&line, ":");
		strsep(&line, ":");
		read_path(line ?: "", &candidate);
		if (worth(&candidate) >= worth(out))
			*out = candidate;
	}
}
