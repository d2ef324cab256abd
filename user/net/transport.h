/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What http.c asks of curl.c or plain.c, whichever the build has. */
#ifndef EHPROF_NET_TRANSPORT_H
#define EHPROF_NET_TRANSPORT_H

#include "net/http.h"

#define HTTP_MAX_HEAD_BYTES (64 << 10)

/*
 * Sends @request with all of @headers in place of its own. Adds the answer's
 * header lines to @head, and sets its status and body.
 */
struct error *transport_exchange(struct http_client *client,
				 const struct http_request *request,
				 const char *const *headers, struct buf *head,
				 struct http_answer *answer);

/* A copy of the header's value, empty if @head has none. */
char *transport_header(const struct buf *head, const char *name);
/* Returns false once the answer is over the request's limit. */
bool transport_add_body(const struct http_request *request,
			struct http_answer *answer, const void *bytes,
			size_t size);

#endif
