// SPDX-License-Identifier: GPL-2.0-or-later
/* Addresses to listen on. */
#include "net/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <strings.h>

#include "net/url.h"

#define BACKLOG 32

static bool is_loopback(const struct sockaddr_storage *storage)
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)storage;
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)storage;

	if (storage->ss_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return ntohl(v4->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct error *socket_parse(const char *text, struct socket_address *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	bool bare = !text[strspn(text, "0123456789")];
	AUTO_FREE char *whole =
		xasprintf("%s%s", bare ? "localhost:" : "", text);
	AUTO_FREE char *host = NULL;
	AUTO_FREE char *port = NULL;
	struct addrinfo *found;
	const char *name;
	int code;

	TRY(url_split_authority(whole, &host, &port));
	if (!*port)
		return error_usage("'%s' has no port: write HOST:PORT", text);
	name = strcasecmp(host, "localhost") ? host : "127.0.0.1";
	code = getaddrinfo(*name ? name : "0.0.0.0", port, &hints, &found);
	if (code)
		return error_new("cannot find %s: %s", host,
				 gai_strerror(code));
	address->size = found->ai_addrlen;
	memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
	address->loopback = is_loopback(&address->storage);
	freeaddrinfo(found);
	return NULL;
}

struct error *socket_listen(const struct socket_address *address, int *fd)
{
	AUTO_CLOSE int listening =
		socket(address->storage.ss_family,
		       SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int on = 1;

	if (listening < 0 ||
	    setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listening, (const struct sockaddr *)&address->storage,
		 address->size) ||
	    listen(listening, BACKLOG))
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
