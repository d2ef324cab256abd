// SPDX-License-Identifier: GPL-2.0-or-later
/* Addresses to listen on, and those of connections. */
#include "net/listen_address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <strings.h>

#include "net/url.h"

struct socket_endpoint socket_endpoint_of(const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
	struct socket_endpoint endpoint = SOCKET_MAPPED_IPV4;

	if (address->sa_family == AF_INET6) {
		endpoint.address = v6->sin6_addr;
		endpoint.port = ntohs(v6->sin6_port);
	} else if (address->sa_family == AF_INET) {
		endpoint.address.s6_addr32[3] = v4->sin_addr.s_addr;
		endpoint.port = ntohs(v4->sin_port);
	}
	return endpoint;
}

bool socket_same(const struct socket_endpoint *a,
		 const struct socket_endpoint *b)
{
	return a->port == b->port &&
	       !memcmp(&a->address, &b->address, sizeof(a->address));
}

bool socket_endpoints(int fd, struct socket_endpoint *local,
		      struct socket_endpoint *peer)
{
	struct sockaddr_storage here = { 0 }, there = { 0 };
	socklen_t here_size = sizeof(here), there_size = sizeof(there);

	if (getpeername(fd, (struct sockaddr *)&there, &there_size) ||
	    getsockname(fd, (struct sockaddr *)&here, &here_size))
		return false;
	*local = socket_endpoint_of((struct sockaddr *)&here);
	*peer = socket_endpoint_of((struct sockaddr *)&there);
	return true;
}

static bool is_loopback(const struct sockaddr *address)
{
	struct in6_addr v6 = socket_endpoint_of(address).address;

	return IN6_IS_ADDR_LOOPBACK(&v6) ||
	       (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
}

struct error *listen_address_parse(const char *text,
				   struct socket_address *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	bool bare = !text[strspn(text, "0123456789")];
	AUTO_FREE char *authority =
		xasprintf("%s%s", bare ? "localhost:" : "", text);
	AUTO_FREE char *host = NULL;
	AUTO_FREE char *port = NULL;
	struct addrinfo *found;
	const char *name;
	int code;

	TRY(url_split_authority(authority, &host, &port));
	if (!*port)
		return error_usage("'%s' has no port: write HOST:PORT", text);
	name = strcasecmp(host, "localhost") ? host : "127.0.0.1";
	code = getaddrinfo(*name ? name : "0.0.0.0", port, &hints, &found);
	if (code)
		return error_new("cannot find %s: %s", host,
				 gai_strerror(code));
	address->size = found->ai_addrlen;
	memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
	address->loopback = is_loopback(found->ai_addr);
	freeaddrinfo(found);
	return NULL;
}

struct error *listen_address_bind(const struct socket_address *address, int *fd)
{
	AUTO_CLOSE int listening =
		socket(address->storage.ss_family,
		       SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int on = 1;

	if (listening < 0 ||
	    setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listening, (const struct sockaddr *)&address->storage,
		 address->size) ||
	    listen(listening, SOMAXCONN))
		return error_from_errno("cannot listen");
	*fd = take_fd(&listening);
	return NULL;
}

bool socket_host_is_literal(const char *authority)
{
	AUTO_FREE char *host = NULL;
	AUTO_FREE char *port = NULL;
	struct in6_addr room;

	error_free(url_split_authority(authority, &host, &port));
	return host && (!strcasecmp(host, "localhost") ||
			inet_pton(AF_INET, host, &room) == 1 ||
			inet_pton(AF_INET6, host, &room) == 1);
}
