// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of HTTP that is the same with and without libcurl. */
#include "net/http.h"

#include "net/transport.h"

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
