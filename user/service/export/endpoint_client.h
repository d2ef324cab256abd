/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Talks to one server, and knows its route, credentials and clock. */
#ifndef EHPROF_SERVICE_EXPORT_ENDPOINT_CLIENT_H
#define EHPROF_SERVICE_EXPORT_ENDPOINT_CLIENT_H

#include "formats/push_batch.h"
#include "service/config/config.h"

/* What an answer means for the samples that were sent. */
enum response_class {
	RESPONSE_TAKEN,
	RESPONSE_UNAVAILABLE, /* any other request would have failed too */
	RESPONSE_DECLINED, /* for now, and perhaps only for these samples */
	RESPONSE_REFUSED, /* the server itself finds them invalid */
};

/* A request, and what its call points to. All zero is empty. */
struct post {
	struct buf body, query;
	struct buf packed;
	struct url url;
};

struct endpoint_client;

/* Replaces @client unless it was made for @config, which holds @endpoint. */
void endpoint_client_follow(struct endpoint_client **client, const char *name,
			    struct config *config,
			    const struct endpoint *endpoint);
void endpoint_client_free(struct endpoint_client *client);

/* Replaces @post's body and query. */
void endpoint_client_write(const struct endpoint_client *client,
			   const struct push_batch *batch, struct post *post);
/* Compresses @post's body, and fills in @call to send it. */
struct error *endpoint_client_prepare(const struct endpoint_client *client,
				      struct post *post,
				      struct http_call *call);
/* http_send_all(), which also learns the server's time. */
void endpoint_client_send(struct endpoint_client *client,
			  struct http_call *calls, size_t count,
			  http_done_fn *done, void *context);
/* Empties @post and @call, and frees the call's error. */
void endpoint_client_clear(struct post *post, struct http_call *call);

enum response_class endpoint_client_classify(const struct http_call *call);
/* Why @call failed, in short and with no secret of ours. */
char *endpoint_client_reason(const struct endpoint_client *client,
			     const struct http_call *call);
/* What an accepting answer says that it left out, or NULL. */
char *endpoint_client_rejection(const struct endpoint_client *client,
				const struct http_answer *answer);

/* The time of this machine's boot: by its clock, or the server's if far off. */
int64_t endpoint_client_boot_ns(const struct endpoint_client *client);

#endif
