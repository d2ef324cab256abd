// SPDX-License-Identifier: GPL-2.0-or-later
/* Web addresses and HOST:PORT pairs, taken apart. */
#include "net/url.h"

#include <ctype.h>
#include <strings.h>

#define MAX_PORT 65535

static char *unescape(const char *text, size_t size)
{
	struct buf out = { 0 };

	for (size_t i = 0; i < size; i++) {
		char digits[3] = "", byte = text[i];

		if (byte == '%' && size - i >= 3)
			memcpy(digits, text + i + 1, 2);
		if (strspn(digits, "0123456789abcdefABCDEF") == 2) {
			byte = (char)strtoul(digits, NULL, 16);
			i += 2;
		}
		buf_add_char(&out, byte);
	}
	return buf_take(&out);
}

static bool is_port(const char *text)
{
	unsigned long port = strtoul(text, NULL, 10);

	return !text[strspn(text, "0123456789")] && port && port <= MAX_PORT;
}

struct error *url_split_authority(const char *authority, char **host,
				  char **port)
{
	bool brackets = *authority == '[';
	const char *start = authority + brackets;
	size_t length = strcspn(start, brackets ? "]" : ":");
	const char *rest = start + length;

	if (brackets && *rest++ != ']')
		return error_usage("the address has no closing ']'");
	if (*rest && (*rest++ != ':' || !is_port(rest)))
		return error_usage(
			"the port must be a number from 1 to %d, and an IPv6 address needs [brackets]",
			MAX_PORT);
	*host = xstrndup(start, length);
	*port = xstrdup(rest);
	return NULL;
}

struct error *url_parse(const char *text, struct url *url)
{
	bool tls = !strncasecmp(text, "https://", strlen("https://"));
	AUTO_FREE char *authority = NULL;
	AUTO_FREE char *host = NULL;
	AUTO_FREE char *port = NULL;
	const char *path, *query, *at, *start;

	if (!tls && strncasecmp(text, "http://", strlen("http://")) != 0)
		return error_usage(
			"the URL must start with http:// or https://");
	for (const char *byte = text; *byte; byte++)
		if (!isgraph((unsigned char)*byte))
			return error_usage(
				"the URL holds a space or a special character: write it as %%XX");
	text += strlen(tls ? "https://" : "http://");
	path = text + strcspn(text, "/?#");
	query = path + strcspn(path, "?#");
	at = memrchr(text, '@', (size_t)(path - text));
	start = at ? at + 1 : text;
	authority = xstrndup(start, (size_t)(path - start));
	TRY(url_split_authority(authority, &host, &port));
	if (!*host)
		return error_usage("the URL names no host");

	url->tls = tls;
	url->credentials = unescape(text, at ? (size_t)(at - text) : 0);
	url->authority = TAKE(authority);
	url->path = xstrndup(path, (size_t)(query - path));
	query += *query == '?';
	url->query = xstrndup(query, strcspn(query, "#"));
	return NULL;
}

void url_free(struct url *url)
{
	free(url->credentials);
	free(url->authority);
	free(url->path);
	free(url->query);
	memset(url, 0, sizeof(*url));
}

char *url_public(const struct url *url)
{
	return xasprintf("%s://%s%s", url->tls ? "https" : "http",
			 url->authority, url->path);
}

void url_add_escaped(struct buf *out, const char *text)
{
	for (; *text; text++)
		if (isalnum((unsigned char)*text) || strchr("-._~", *text))
			buf_add_char(out, *text);
		else
			buf_printf(out, "%%%02X", (unsigned char)*text);
}
