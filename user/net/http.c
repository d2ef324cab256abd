// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of HTTP that is the same with and without libcurl. */
#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "net/transport.h"
#include "util/clock.h"

char *http_basic_auth(const char *credentials)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t size = strlen(credentials);
	struct buf out = { 0 };

	buf_add_text(&out, "Basic ");
	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, 3);
		unsigned char bytes[3] = { 0 };
		uint32_t group;

		memcpy(bytes, credentials + at, count);
		group = (uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);
		for (size_t i = 0; i <= count; i++)
			buf_add_char(&out, digits[group >> (18 - 6 * i) & 63]);
		buf_add(&out, "==", 3 - count);
	}
	return buf_take(&out);
}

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

static void list_headers(struct exchange *exchange)
{
	const struct http_request *request = &exchange->call->request;

	vec_push(&exchange->headers, "User-Agent: ehprof/" EHPROF_VERSION);
	if (*request->url->credentials) {
		AUTO_FREE char *value =
			http_basic_auth(request->url->credentials);

		exchange->authorization = xasprintf("Authorization: %s", value);
		vec_push(&exchange->headers, exchange->authorization);
	}
	for (size_t i = 0; request->headers && request->headers[i]; i++)
		vec_push(&exchange->headers, request->headers[i]);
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

void http_send_all(struct http_client *client, struct http_call *calls,
		   size_t count, http_done_fn *done, void *context)
{
	struct exchange exchanges[HTTP_MAX_CALLS] = { 0 };

	for (size_t i = 0; i < count; i++) {
		exchanges[i].call = &calls[i];
		exchanges[i].done = done;
		exchanges[i].context = context;
		list_headers(&exchanges[i]);
	}
	transport_run(client, exchanges, count);
	for (size_t i = 0; i < count; i++) {
		vec_free(&exchanges[i].headers);
		buf_free(&exchanges[i].head);
		free(exchanges[i].authorization);
	}
}

struct error *http_send(struct http_client *client,
			const struct http_request *request,
			struct http_answer *answer)
{
	struct http_call call = { .request = *request };

	http_send_all(client, &call, 1, NULL, NULL);
	*answer = call.answer;
	return call.err;
}

void http_answer_free(struct http_answer *answer)
{
	buf_free(&answer->body);
}
