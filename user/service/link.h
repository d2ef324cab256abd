/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The way to one server: its route, credentials and clock. */
#ifndef EHPROF_SERVICE_LINK_H
#define EHPROF_SERVICE_LINK_H

#include "export/batch.h"
#include "service/settings.h"

/* What an answer means for the samples that were sent. */
enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_LATER, /* the server or our settings are at fault */
	VERDICT_THROTTLED,
	VERDICT_SUSPECT, /* an internal error, which the samples may cause */
	VERDICT_TOO_LARGE,
	VERDICT_WRONG_TIME,
	VERDICT_REFUSED,
};

struct link;

/* Takes a reference to @settings, which hold @endpoint. Borrows @name. */
struct link *link_new(const char *name, struct settings *settings,
		      const struct endpoint *endpoint);
void link_free(struct link *link);
bool link_uses(const struct link *link, const struct settings *settings);

size_t link_max_series(const struct link *link);
struct error *link_write(const struct link *link, const struct batch *batch,
			 struct buf *body, struct buf *query);
/* A request, and what its call points to. All zero is empty. */
struct post {
	struct buf body, query;
	struct buf packed;
	struct url url;
};

/* Compresses @post's body, and fills in @call to send it. */
struct error *link_prepare(const struct link *link, struct post *post,
			   struct http_call *call);
/* http_send_all(), which also learns the server's time. */
void link_send(struct link *link, struct http_call *calls, size_t count,
	       http_done_fn *done, void *context);
/* Leaves both empty, and frees the call's error. */
void link_clear(struct post *post, struct http_call *call);

enum verdict link_verdict(const struct http_answer *answer);
/* A bit for each of @count series that the answer does not show as accepted. */
uint64_t link_failed_series(const struct http_answer *answer, size_t count);
/* The server's words, short and with no secret of ours in them. */
char *link_reason(const struct link *link, const char *text, size_t size);
/* What an accepting answer says that it left out, or NULL. */
char *link_rejection(const struct link *link, const struct http_answer *answer);

/* The time of this machine's boot: by its clock, or the server's if far off. */
int64_t link_boot_time_ns(const struct link *link);

#endif
