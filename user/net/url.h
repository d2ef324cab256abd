/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Web addresses and HOST:PORT pairs, taken apart. */
#ifndef EHPROF_NET_URL_H
#define EHPROF_NET_URL_H

#include "util/buf.h"
#include "util/error.h"

/* No text is NULL. */
struct url {
	bool tls;
	char *credentials; /* "user:password", decoded, or empty */
	char *authority; /* HOST[:PORT] */
	char *path; /* may be empty */
	char *query; /* without the "?" */
};

#define AUTO_URL CLEANUP(url_free)

/* The error never quotes @text, which may hold a password. */
struct error *url_parse(const char *text, struct url *url);
void url_free(struct url *url);
/* Scheme, host and path: the parts that are safe to log. */
char *url_public(const struct url *url);

/* The host loses its brackets. The port is empty if there is none. */
struct error *url_split_authority(const char *authority, char **host,
				  char **port);
/* Adds @text as a value for a query. */
void url_add_escaped(struct buf *out, const char *text);

#endif
