// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads an answer, for either transport. */
#include "net/transport.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "util/clock.h"

char *transport_header(const struct buf *head, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = buf_text(head); (line = strchr(line, '\n'));) {
		line++;
		if (strncasecmp(line, name, length) != 0 || line[length] != ':')
			continue;
		line += length + 1;
		line += strspn(line, " \t");
		return xstrndup(line, strcspn(line, "\r\n"));
	}
	return xstrdup("");
}

bool transport_add_body(const struct http_request *request,
			struct http_answer *answer, const void *bytes,
			size_t size)
{
	size_t room = request->max_answer - answer->body.size;

	buf_add(&answer->body, bytes, MIN(size, room));
	answer->cut |= size > room;
	return !answer->cut;
}

static int64_t parse_date(const char *text)
{
	struct tm time = { 0 };

	if (!strptime(text, "%a, %d %b %Y %H:%M:%S", &time))
		return 0;
	return MAX((int64_t)timegm(&time), 0);
}

static void read_times(const struct buf *head, struct http_answer *answer)
{
	AUTO_FREE char *date = transport_header(head, "Date");
	AUTO_FREE char *retry = transport_header(head, "Retry-After");
	int64_t now = (int64_t)(clock_wall_ns() / NS_PER_SECOND), seconds;

	answer->date = parse_date(date);
	if (isdigit((unsigned char)*retry))
		seconds = strtoll(retry, NULL, 10);
	else /* by the server's clock, since ours may be wrong */
		seconds = parse_date(retry) - (answer->date ?: now);
	answer->retry_after_seconds = (uint32_t)MIN(MAX(seconds, 0), INT32_MAX);
}

static bool is_page(const struct buf *head, const struct buf *body)
{
	AUTO_FREE char *type = transport_header(head, "Content-Type");
	const char *text = buf_text(body);

	text += strspn(text, "\xef\xbb\xbf \t\r\n");
	return *text && (strcasestr(type, "html") ||
			 (*text == '<' && strcasestr(text, "html")));
}

void transport_done(struct exchange *exchange, struct error *err)
{
	struct http_answer *answer = &exchange->call->answer;

	exchange->call->err = err;
	answer->is_page = is_page(&exchange->head, &answer->body);
	if (!err)
		read_times(&exchange->head, answer);
	if (exchange->done)
		exchange->done(exchange->context, exchange->call);
}
