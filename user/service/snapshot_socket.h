/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The local socket on which `ehprof snapshot` asks the service for its history. */
#ifndef EHPROF_SERVICE_SNAPSHOT_SOCKET_H
#define EHPROF_SERVICE_SNAPSHOT_SOCKET_H

#include "service/collector.h"

/* Replaces a socket that nobody answers on. Only its owner can connect. */
struct error *snapshot_socket_listen(const char *path, int *fd);
/* Answers one client of @listener, which is ready, within a bounded time. */
void snapshot_socket_serve(int listener, struct collector *collector);

/* The client's side. @event may be NULL, and @last_ns 0. */
struct error *snapshot_socket_ask(const char *path, const char *event,
				  uint64_t last_ns,
				  struct history_extract *out);

#endif
