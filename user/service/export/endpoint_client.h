/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The way to one server: its route, credentials and clock. */
#ifndef EHPROF_SERVICE_EXPORT_ENDPOINT_CLIENT_H
#define EHPROF_SERVICE_EXPORT_ENDPOINT_CLIENT_H

#include "formats/push_batch.h"
#include "service/config/config.h"

/* What an answer means for the samples that were sent. */
enum response {
	RESPONSE_TAKEN,
	RESPONSE_UNAVAILABLE, /* any request would have met it */
	RESPONSE_DECLINED, /* for now, and perhaps only for these samples */
	RESPONSE_REFUSED, /* the server itself finds them invalid */
};

/* A request, and what its call points to. All zero is empty. */
struct post {
	struct buf body, query;
	struct buf packed;
	struct url url;
};

struct link;

/* Makes @link anew unless it has these @settings, which hold @endpoint. */
void link_follow(struct link **link, const char *name,
		 struct settings *settings, const struct endpoint *endpoint);
void link_free(struct link *link);

/* Replaces @post's body and query. */
struct error *link_write(const struct link *link, const struct batch *batch,
			 struct post *post);
/* Compresses @post's body, and fills in @call to send it. */
struct error *link_prepare(const struct link *link, struct post *post,
			   struct http_call *call);
/* http_send_all(), which also learns the server's time. */
void link_send(struct link *link, struct http_call *calls, size_t count,
	       http_done_fn *done, void *context);
/* Leaves both empty, and frees the call's error. */
void link_clear(struct post *post, struct http_call *call);
/* Sends an empty request, since any answer tells the server's time. */
struct error *link_ask_time(struct link *link);

enum response link_response(const struct http_call *call);
/* Why @call failed, in short and with no secret of ours. */
char *link_reason(const struct link *link, const struct http_call *call);
/* What an accepting answer says that it left out, or NULL. */
char *link_rejection(const struct link *link, const struct http_answer *answer);

/* The time of this machine's boot: by its clock, or the server's if far off. */
int64_t link_boot_time_ns(const struct link *link);

#endif
