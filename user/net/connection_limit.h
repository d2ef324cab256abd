/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Bounds a server's connections by ending the oldest, not by refusing the
 * newest. Idle and slow clients then cannot keep others out.
 */
#ifndef EHPROF_NET_CONNECTION_LIMIT_H
#define EHPROF_NET_CONNECTION_LIMIT_H

#include "net/listen_address.h"

#define CONNECTION_LIMIT 128U

/* All zero but for @port is empty. */
struct connection_limit {
	uint16_t port; /* the server's */
	size_t next;
	struct connection_slot {
		int fd;
		struct socket_endpoint peer;
		uint64_t accepted_ns; /* 0 if the slot is free */
		bool pinned;
	} slots[CONNECTION_LIMIT];
};

/*
 * Makes room for the connection from @peer that was just accepted, and may sleep
 * a little. Call it on the thread that accepts and closes connections.
 */
void connection_limit_add(struct connection_limit *limit,
			  const struct sockaddr *peer);
/* A pinned connection is never ended. Only a few may be. Any thread may call. */
void connection_limit_pin(struct connection_limit *limit, int fd, bool pinned);

#endif
