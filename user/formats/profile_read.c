// SPDX-License-Identifier: GPL-2.0-or-later
/* Gets the bytes of a profile, and tells its format from them. */
#include "formats/profile_read.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/format_readers.h"
#include "net/http.h"
#include "profile/kernel_addresses.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/file.h"
#include "util/gzip.h"

/* A server may compress a file that was compressed already. */
#define MAX_GZIP_LAYERS 2
#define MAX_ASKED_SECONDS 86400ULL
#define SPARE_SECONDS 120
#define MAX_QUOTED 200

/* What people give by mistake. */
static const struct unsupported_format {
	const char *magic, *advice;
} unsupported[] = {
	{ "\177ELF", "a program, not a profile: give it with --binary" },
	{ "PERFILE2",
	  "a perf.data file: fold the output of 'perf script' first" },
	{ "<!DOCTYPE", "a web page, not a profile" },
	{ "<!doctype", "a web page, not a profile" },
	{ "<html", "a web page, not a profile" },
	{ "<?xml", "XML, not pprof or folded text" },
	{ "{\"", "JSON, not pprof or folded text" },
	{ "PK\3\4", "a zip archive: unpack it first" },
	{ "\3757zXZ", "compressed with xz: expand it first" },
	{ "\50\265\57\375", "compressed with zstd: expand it first" },
	{ "BZh9", "compressed with bzip2: expand it first" },
};

/* pprof has an empty string, and starts with a message of small numbers. */
static bool looks_binary(const char *data, size_t size)
{
	return memchr(data, '\0', size) || memchr(data, '\b', MIN(size, 32));
}

static struct error *read_plain(struct buf *bytes, bool expanded,
				struct profile *profile)
{
	const char *data;
	size_t size;

	/* UTF-16, which PowerShell's ">" writes. */
	if (text_starts_with(buf_text(bytes), "\xff\xfe") ||
	    text_starts_with(buf_text(bytes), "\xfe\xff"))
		text_normalize(bytes);
	data = bytes->data;
	size = bytes->size;
	if (!size)
		return error_new("it is empty");
	if (folded_detect(data, size))
		return folded_read(data, size, profile);
	for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++)
		if (text_starts_with(data, unsupported[i].magic))
			return error_new("it is %s", unsupported[i].advice);
	if (!looks_binary(data, size))
		return error_context(folded_read(data, size, profile),
				     "not pprof or folded text");
	return error_context(pprof_read((const uint8_t *)data, size, profile),
			     "not valid pprof%s",
			     expanded ? " once expanded" : "");
}

static struct error *read_buf(struct buf *bytes, bool as_stored,
			      struct profile **out)
{
	AUTO_PROFILE struct profile *profile = profile_new();
	int layers = 0;

	profile->keeps_equal_samples = as_stored;
	for (;
	     layers < MAX_GZIP_LAYERS && gzip_detect(bytes->data, bytes->size);
	     layers++)
		TRY(gzip_expand(bytes, PROFILE_READ_MAX_BYTES));
	TRY(read_plain(bytes, layers, profile));
	profile_hide_kernel_addresses(profile);
	*out = TAKE(profile);
	return NULL;
}

struct error *profile_read_bytes(const void *data, size_t size,
				 struct profile **out)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_add(&bytes, data, size);
	return read_buf(&bytes, true, out);
}

static bool is_url(const char *source)
{
	return !strncasecmp(source, "http://", 7) ||
	       !strncasecmp(source, "https://", 8);
}

char *profile_read_name(const char *source)
{
	AUTO_URL struct url url = { 0 };
	struct error *err;

	if (!is_url(source))
		return xstrdup(strcmp(source, "-") ? source : "standard input");
	err = url_parse(source, &url);
	if (!err)
		return url_public(&url);
	error_free(err);
	return xstrdup("the URL");
}

static struct error *too_large(void)
{
	return error_new("larger than the limit of %zu MiB",
			 PROFILE_READ_MAX_BYTES >> 20);
}

/* A server says nothing while it takes the profile that was asked for. */
static uint64_t timeout_for(const struct url *url)
{
	const char *asked = strstr(url->query, "seconds=");
	unsigned long seconds = asked ? strtoul(asked + 8, NULL, 10) : 0;

	return (MIN(seconds, MAX_ASKED_SECONDS) + SPARE_SECONDS) *
	       NS_PER_SECOND;
}

static struct error *fetch(const char *source, struct buf *out)
{
	CLEANUP(http_client_free_at) struct http_client *client = NULL;
	AUTO_ANSWER struct http_answer answer = { 0 };
	AUTO_URL struct url url = { 0 };
	struct http_request request = { &url,
					.max_answer = PROFILE_READ_MAX_BYTES };
	int quoted;

	TRY(url_parse(source, &url));
	TRY(http_supports(&url, NULL));
	client = http_client_new(NULL);
	request.timeout_ns = timeout_for(&url);
	TRY(http_send(client, &request, &answer));
	quoted = (int)MIN(strcspn(buf_text(&answer.body), "\r\n"), MAX_QUOTED);
	if (answer.status != 200)
		return error_new("HTTP status %d%s%.*s", answer.status,
				 quoted ? ": " : "", quoted,
				 buf_text(&answer.body));
	if (answer.cut)
		return too_large();
	*out = answer.body;
	answer.body = (struct buf){ 0 };
	return NULL;
}

struct error *profile_read(const char *source, struct profile **out)
{
	AUTO_FREE char *name = profile_read_name(source);
	AUTO_BUF struct buf bytes = { 0 };
	struct stat info;

	if (!strcmp(source, "-"))
		TRY(file_read_fd(STDIN_FILENO, name, PROFILE_READ_MAX_BYTES,
				 &bytes));
	else if (is_url(source))
		TRY(error_context(fetch(source, &bytes), "cannot fetch %s",
				  name));
	else if (!stat(source, &info) &&
		 info.st_size > (off_t)PROFILE_READ_MAX_BYTES)
		return error_context(too_large(), "%s", name);
	else
		TRY(file_read(source, PROFILE_READ_MAX_BYTES, &bytes));
	return error_context(read_buf(&bytes, false, out), "%s", name);
}
