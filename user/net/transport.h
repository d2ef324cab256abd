/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The two transports, http_curl.c and http_socket.c, of which a build has one.
 * Each defines transport_run() and the client, and shares the rest.
 */
#ifndef EHPROF_NET_TRANSPORT_H
#define EHPROF_NET_TRANSPORT_H

#include "net/http_message.h"
#include "util/vec.h"

#define HTTP_MAX_HEAD_BYTES (64 << 10)

struct http_client;

struct exchange {
	struct http_call *call;
	VEC(const char *) headers; /* all that are to be sent */
	struct buf head; /* the answer's header lines */

	char *authorization;
	http_done_fn *done;
	void *context;
};

/* Sets each answer's status and body, and calls transport_done() for each. */
void transport_run(struct http_client *client, struct exchange *exchanges,
		   size_t count);
/* Takes @err. */
void transport_done(struct exchange *exchange, struct error *err);

/* A copy of the header's value, empty if @head has none. */
char *transport_header(const struct buf *head, const char *name);
/* Returns false once the answer is over the request's limit. */
bool transport_add_body(const struct http_request *request,
			struct http_answer *answer, const void *bytes,
			size_t size);

#endif
