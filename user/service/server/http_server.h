/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves profiles, the index page, metrics and health over HTTP. */
#ifndef EHPROF_SERVICE_SERVER_HTTP_SERVER_H
#define EHPROF_SERVICE_SERVER_HTTP_SERVER_H

#include "service/service.h"

struct http_server;

/* Checks the address, and that a token guards all but loopback. */
struct error *http_server_check(const struct config *config);
/* Binds the port, and starts no thread. */
struct error *http_server_open(struct service *service,
			       struct http_server **out);
struct error *http_server_start(struct http_server *server);
void http_server_close(struct http_server *server);

#endif
