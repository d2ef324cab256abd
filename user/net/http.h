/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An HTTP client: libcurl, or plain sockets in a build without it. */
#ifndef EHPROF_NET_HTTP_H
#define EHPROF_NET_HTTP_H

#include "net/http_message.h"

/* Each is optional, and needs libcurl. */
struct http_options {
	const char *ca_file, *cert_file, *key_file, *proxy;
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

/* Calls @done as each ends, and returns after the last. */
void http_send_all(struct http_client *client, struct http_call *calls,
		   size_t count, http_done_fn *done, void *context);
void http_answer_free(struct http_answer *answer);

/* Gives "Basic ..." for "user:password". */
char *http_basic_auth(const char *credentials);

#endif
