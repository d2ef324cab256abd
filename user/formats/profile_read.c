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

static const struct read_options default_options;

/* pprof has an empty string, and starts with a message of small numbers. */
static bool looks_binary(const char *data, size_t size)
{
	return memchr(data, '\0', size) || memchr(data, '\b', MIN(size, 32));
}

static struct error *read_plain(struct import *import, struct buf *bytes,
				bool expanded)
{
	const char *advice;
	struct error *err;
	struct span data;

	/* UTF-16, which PowerShell's ">" writes. */
	if (text_starts_with(buf_text(bytes), "\xff\xfe") ||
	    text_starts_with(buf_text(bytes), "\xfe\xff"))
		text_normalize(bytes);
	if (!bytes->size)
		return error_new("it is empty");
	data = (struct span){ bytes->data, bytes->data + bytes->size };
	/* The first line of either text can end in a number, as folded text does. */
	if (WITH_ANALYSIS && legacy_cpu_detect(data))
		return legacy_cpu_read(import, data);
	if (WITH_ANALYSIS && legacy_text_detect(data))
		return legacy_text_read(import, data);
	if (WITH_ANALYSIS &&
	    !looks_binary(bytes->data, MIN(bytes->size, 256)) &&
	    perf_script_detect(data))
		return perf_script_read(import, data);
	if (folded_detect(data))
		err = folded_read(import, data);
	else if (looks_binary(bytes->data, bytes->size))
		err = error_context(
			pprof_read(import, (const uint8_t *)bytes->data,
				   bytes->size),
			"not valid pprof%s", expanded ? " once expanded" : "");
	else if (!foreign_format_advice(data))
		return error_context(
			folded_read(import, data), "%s",
			WITH_ANALYSIS ?
				"not pprof, folded text or perf script's output" :
				"not pprof or folded text, and others need WITH_ANALYSIS=1");
	else
		return error_new("it is %s", foreign_format_advice(data));
	/* A good profile may have another format's words among its names. */
	advice = err ? foreign_format_advice(data) : NULL;
	if (!advice)
		return err;
	error_free(err);
	return error_new("it is %s", advice);
}

static void import_free(struct import *import)
{
	profile_free(import->profile);
	buf_free(&import->notes);
}

static struct error *read_buf(struct import *import, struct buf *bytes)
{
	int layers = 0;

	for (;
	     layers < MAX_GZIP_LAYERS && gzip_detect(bytes->data, bytes->size);
	     layers++)
		TRY(gzip_expand(bytes, PROFILE_READ_MAX_BYTES));
	TRY(read_plain(import, bytes, layers));
	profile_hide_kernel_addresses(import->profile);
	return NULL;
}

struct error *profile_read_bytes(const void *data, size_t size,
				 struct profile **out)
{
	CLEANUP(import_free)
	struct import import = { &default_options, profile_new() };
	AUTO_BUF struct buf bytes = { 0 };

	import.profile->keeps_equal_samples = true;
	buf_add(&bytes, data, size);
	TRY(read_buf(&import, &bytes));
	*out = TAKE(import.profile);
	return NULL;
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

static void print_notes(struct import *import, const char *name)
{
	char *rest = NULL;

	if (import->nr_bad_lines)
		buf_printf(&import->notes,
			   "bad lines skipped: %zu, from line %zu\n",
			   import->nr_bad_lines, import->first_bad_line);
	for (char *line = import->notes.data;
	     import->notes.size && (line = strtok_r(line, "\n", &rest));
	     line = NULL)
		error_report(error_new("%s: %s", name, line));
}

struct error *profile_read_with(const char *source,
				const struct read_options *opts,
				struct profile **out)
{
	CLEANUP(import_free) struct import import = { opts, profile_new() };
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
	TRY(error_context(read_buf(&import, &bytes), "%s", name));
	if (!opts->is_quiet)
		print_notes(&import, name);
	*out = TAKE(import.profile);
	return NULL;
}

struct error *profile_read(const char *source, struct profile **out)
{
	return profile_read_with(source, &default_options, out);
}
