/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Addresses to listen on, and those of connections. */
#ifndef EHPROF_NET_LISTEN_ADDRESS_H
#define EHPROF_NET_LISTEN_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "util/error.h"

struct socket_address {
	struct sockaddr_storage storage;
	socklen_t size;
	bool loopback;
};

/* One end of a connection. An IPv4 address is held as IPv6 maps it. */
struct socket_endpoint {
	struct in6_addr address;
	uint16_t port;
};

#define SOCKET_MAPPED_IPV4 \
	((struct socket_endpoint){ .address.s6_addr = { [10] = 0xff, 0xff } })

struct socket_endpoint socket_endpoint_of(const struct sockaddr *address);
bool socket_same(const struct socket_endpoint *a,
		 const struct socket_endpoint *b);
/* Returns false with errno set unless @fd is a connected socket. */
bool socket_endpoints(int fd, struct socket_endpoint *local,
		      struct socket_endpoint *peer);

/* Takes HOST:PORT. "PORT" means loopback, and ":PORT" every IPv4 address. */
struct error *listen_address_parse(const char *text,
				   struct socket_address *address);
struct error *listen_address_bind(const struct socket_address *address,
				  int *fd);
/* Whether a Host header names this machine in a way that no DNS can bend. */
bool socket_host_is_literal(const char *authority);

#endif
