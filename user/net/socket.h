/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Addresses to listen on. */
#ifndef EHPROF_NET_SOCKET_H
#define EHPROF_NET_SOCKET_H

#include <stdbool.h>
#include <sys/socket.h>

#include "util/error.h"

struct socket_address {
	struct sockaddr_storage storage;
	socklen_t size;
	bool loopback;
};

/* Takes HOST:PORT. "PORT" means loopback, and ":PORT" every IPv4 address. */
struct error *socket_parse(const char *text, struct socket_address *address);
struct error *socket_listen(const struct socket_address *address, int *fd);
/* Whether a Host header names this machine in a way that no DNS can bend. */
bool socket_host_is_literal(const char *authority);

#endif
