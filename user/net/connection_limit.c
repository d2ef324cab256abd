// SPDX-License-Identifier: GPL-2.0-or-later
/* Bounds a server's connections by ending the oldest. */
#include "net/connection_limit.h"

#include <errno.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/thread.h"

/* Even in a flood, a connection has this long. That also bounds our work. */
#define GRACE_NS (100 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the slots */

/* A closed connection's descriptor may by now be any other file. */
static bool is_connection(const struct connection_limit *limit, int fd,
			  const struct socket_endpoint *wanted)
{
	struct socket_endpoint local, peer;

	return socket_endpoints(fd, &local, &peer) &&
	       local.port == limit->port && socket_same(&peer, wanted);
}

static struct connection_slot *oldest_unpinned(struct connection_limit *limit)
{
	LOCKED(&lock);

	while (limit->slots[limit->next].pinned)
		limit->next = (limit->next + 1) % CONNECTION_LIMIT;
	return &limit->slots[limit->next];
}

static bool replace(struct connection_limit *limit,
		    struct connection_slot *slot,
		    const struct connection_slot *with)
{
	LOCKED(&lock);

	if (slot->pinned)
		return false;
	/* The same descriptor in an older slot was another connection. */
	for (size_t i = 0; i < CONNECTION_LIMIT; i++)
		if (limit->slots[i].fd == with->fd)
			limit->slots[i] = (struct connection_slot){ 0 };
	if (slot->accepted_ns && is_connection(limit, slot->fd, &slot->peer))
		shutdown(slot->fd, SHUT_RDWR);
	*slot = *with;
	slot->accepted_ns = clock_monotonic_ns();
	limit->next = (limit->next + 1) % CONNECTION_LIMIT;
	return true;
}

/*
 * The libmicrohttpd of RHEL 7 tells only the address of a new connection. Its
 * descriptor was the lowest free one, so the search for it is short.
 */
static bool find_descriptor(const struct connection_limit *limit,
			    struct connection_slot *slot)
{
	unsigned int closed = 0;

	for (slot->fd = 0; closed < CONNECTION_LIMIT; slot->fd++) {
		errno = 0;
		if (is_connection(limit, slot->fd, &slot->peer))
			return true;
		closed += errno == EBADF;
	}
	return false;
}

void connection_limit_add(struct connection_limit *limit,
			  const struct sockaddr *peer)
{
	struct connection_slot fresh = { .peer = socket_endpoint_of(peer) };
	struct connection_slot *slot;

	/* If it cannot be found, the peer has reset it already. */
	if (!find_descriptor(limit, &fresh))
		return;
	do {
		uint64_t age_ns;

		slot = oldest_unpinned(limit);
		age_ns = clock_monotonic_ns() - slot->accepted_ns;
		if (age_ns < GRACE_NS)
			usleep((useconds_t)((GRACE_NS - age_ns) / 1000));
	} while (!replace(limit, slot, &fresh));
}

void connection_limit_pin(struct connection_limit *limit, int fd, bool pinned)
{
	LOCKED(&lock);

	for (size_t i = 0; i < CONNECTION_LIMIT; i++)
		if (limit->slots[i].accepted_ns && limit->slots[i].fd == fd)
			limit->slots[i].pinned = pinned;
}
