/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves profiles, the index page, metrics and health over HTTP. */
#ifndef EHPROF_SERVICE_SERVER_HTTP_SERVER_H
#define EHPROF_SERVICE_SERVER_HTTP_SERVER_H

#include "service/service.h"

struct listener;

/* Checks the address, and that a token guards all but loopback. */
struct error *listener_check(const struct settings *settings);
/* Binds the port, and starts no thread. */
struct error *listener_open(struct service *service, struct listener **out);
struct error *listener_start(struct listener *listener);
void listener_close(struct listener *listener);

#endif
