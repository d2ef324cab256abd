/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An HTTP client: libcurl, or plain sockets in a build without it. */
#ifndef EHPROF_NET_HTTP_H
#define EHPROF_NET_HTTP_H

#include <stdint.h>

#include "net/url.h"

/* Each is optional, and needs libcurl. */
struct http_options {
	const char *ca_file, *cert_file, *key_file, *proxy;
};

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

#define AUTO_ANSWER CLEANUP(http_answer_free)

/* Keeps its connection between requests. For one thread at a time. */
struct http_client;

/* Says whether this build can reach @url. @opts may be NULL. */
struct error *http_supports(const struct url *url,
			    const struct http_options *opts);
/* Borrows @opts, which may be NULL. */
struct http_client *http_client_new(const struct http_options *opts);
void http_client_free(struct http_client *client);
DEFINE_CLEANUP(struct http_client *, http_client_free)

/* Fails only if no answer came. @answer starts zeroed. Follows no redirect. */
struct error *http_send(struct http_client *client,
			const struct http_request *request,
			struct http_answer *answer);
/* One of several requests that are under way together. */
struct http_call {
	struct http_request request;
	struct http_answer answer;
	struct error *err; /* if no answer came; the caller's to free */
	bool unsent; /* it failed before the server could see the request */
};

#define HTTP_MAX_CALLS 32

typedef void http_done_fn(void *context, struct http_call *call);

/* Calls @done as each ends, and returns after the last. */
void http_send_all(struct http_client *client, struct http_call *calls,
		   size_t count, http_done_fn *done, void *context);
void http_answer_free(struct http_answer *answer);

/* Gives "Basic ..." for "user:password". */
char *http_basic_auth(const char *credentials);

#endif
