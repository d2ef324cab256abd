/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An HTTP request and its answer. */
#ifndef EHPROF_NET_HTTP_MESSAGE_H
#define EHPROF_NET_HTTP_MESSAGE_H

#include <stdint.h>

#include "net/url.h"

struct http_request {
	const struct url *url; /* its credentials go as basic auth */
	const char *const *headers; /* "Name: value"; ends with NULL; optional */
	const struct buf *body; /* to POST; NULL to GET */
	uint64_t timeout_ns; /* for the whole exchange */
	size_t max_answer; /* bytes of the answer's body that are kept */
};

struct http_answer {
	int status;
	struct buf body;
	bool cut; /* the body was longer than @max_answer */
	bool is_page; /* the body is HTML */
	int64_t date; /* the server's clock, in Unix seconds, or 0 */
	uint32_t retry_after_seconds;
};

/* One of several requests that are under way together. */
struct http_call {
	struct http_request request;
	struct http_answer answer;
	struct error *err; /* if no answer came; the caller's to free */
	bool unsent; /* it failed before the server could see the request */
	bool made_no_connection; /* it had one already, or could get none */
};

#define HTTP_MAX_CALLS 32

typedef void http_done_fn(void *context, struct http_call *call);

#endif
