// SPDX-License-Identifier: GPL-2.0-or-later
/* The files that describe a machine. */
#include "check/host_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/gzip.h"

#define MAX_FILE_BYTES (32u << 20)

bool host_files_has(const struct host *sys, const char *format, ...)
{
	AUTO_FREE char *inside = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *path = xasprintf("%s%s", sys->root, inside);

	return !access(path, F_OK);
}

bool host_files_read(const struct host *sys, struct buf *out,
		     const char *format, ...)
{
	AUTO_FREE char *inside = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *path = xasprintf("%s%s", sys->root, inside);
	struct error *err;

	buf_free(out);
	err = file_read(path, MAX_FILE_BYTES, out);
	if (!err && gzip_detect(buf_text(out), out->size))
		err = gzip_expand(out, MAX_FILE_BYTES);
	if (err) {
		error_free(err);
		buf_free(out);
		return false;
	}
	if (out->size && out->data[out->size - 1] == '\n')
		buf_truncate(out, out->size - 1);
	return true;
}

bool host_files_says(const struct host *sys, const char *path, const char *text)
{
	AUTO_BUF struct buf content = { 0 };

	return host_files_read(sys, &content, "%s", path) &&
	       strstr(buf_text(&content), text);
}

char *host_files_headers_command(const struct host *sys)
{
	static const struct {
		const char *program, *command;
	} managers[] = {
		{ "apt-get", "sudo apt-get install linux-headers-" },
		{ "dnf", "sudo dnf install kernel-devel-" },
		{ "yum", "sudo yum install kernel-devel-" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(managers); i++)
		if (host_files_has(sys, "/usr/bin/%s", managers[i].program))
			return xasprintf("%s%s", managers[i].command,
					 sys->release);
	return xasprintf("install the headers of Linux %s", sys->release);
}
