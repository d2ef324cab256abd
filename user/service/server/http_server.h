/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves profiles, the index page, metrics and health over HTTP. */
#ifndef EHPROF_SERVICE_SERVER_HTTP_SERVER_H
#define EHPROF_SERVICE_SERVER_HTTP_SERVER_H

#include "service/collector.h"
#include "service/status.h"

struct http_server;

/* Binds the port, and starts no thread. */
struct error *http_server_open(const char *listen, struct collector *collector,
			       struct status *status, struct http_server **out);
struct error *http_server_start(struct http_server *server);
void http_server_close(struct http_server *server);

#endif
