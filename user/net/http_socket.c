// SPDX-License-Identifier: GPL-2.0-or-later
/* HTTP over a bare socket, a connection to a request, for small builds. */
#include "net/http.h"
#include "net/transport.h"

#if !WITH_CURL
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#include "util/clock.h"
#include "util/text.h"

struct connection {
	int fd;
	uint64_t deadline_ns;
	char input[1024];
	size_t start, end; /* what is unread of @input */
};

struct http_client {
	struct connection peers[HTTP_MAX_CALLS];
};

struct error *http_supports(const struct url *url,
			    const struct http_options *opts)
{
	if (url->tls ||
	    (opts && (opts->ca_file || opts->cert_file || opts->key_file)))
		return error_not_built("HTTPS", "CURL");
	if (opts && opts->proxy)
		return error_not_built("a proxy", "CURL");
	return NULL;
}

struct http_client *http_client_new(const struct http_options *opts)
{
	return xcalloc(1, sizeof(struct http_client));
}

void http_client_free(struct http_client *client)
{
	free(client);
}

static int ms_left(const struct connection *peer)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (now_ns >= peer->deadline_ns)
		return 0;
	return (int)MIN((peer->deadline_ns - now_ns) / NS_PER_MS + 1,
			INT32_MAX);
}

/* Returns false with errno set. */
static bool await(const struct connection *peer, short events)
{
	struct pollfd wanted = { .fd = peer->fd, .events = events };
	int ready, ms;

	do {
		ms = ms_left(peer);
		ready = ms ? poll(&wanted, 1, ms) : 0;
	} while (ready < 0 && errno == EINTR);
	if (!ready)
		errno = ETIMEDOUT;
	return ready > 0;
}

/* Returns an errno value. */
static int connect_to(struct connection *peer, const struct addrinfo *to)
{
	socklen_t size = sizeof(int);
	int code = 0;

	peer->fd = socket(to->ai_family,
			  SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (peer->fd < 0)
		return errno;
	if ((connect(peer->fd, to->ai_addr, to->ai_addrlen) &&
	     errno != EINPROGRESS) ||
	    !await(peer, POLLOUT) ||
	    getsockopt(peer->fd, SOL_SOCKET, SO_ERROR, &code, &size))
		code = errno;
	if (code)
		close_at(&peer->fd);
	return code;
}

static struct error *open_connection(struct connection *peer,
				     const char *authority)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	AUTO_FREE char *host = NULL;
	AUTO_FREE char *port = NULL;
	struct addrinfo *found;
	int code;

	TRY(url_split_authority(authority, &host, &port));
	code = getaddrinfo(host, *port ? port : "80", &hints, &found);
	if (code)
		return error_new("cannot find %s: %s", host,
				 gai_strerror(code));
	for (struct addrinfo *to = found; to && peer->fd < 0; to = to->ai_next)
		code = connect_to(peer, to);
	freeaddrinfo(found);
	errno = code;
	return code ? error_from_errno("cannot connect to %s", authority) :
		      NULL;
}

static struct error *send_all(struct connection *peer, const struct buf *bytes)
{
	for (size_t at = 0; at < bytes->size;) {
		ssize_t sent = -1;

		if (await(peer, POLLOUT))
			sent = send(peer->fd, bytes->data + at,
				    bytes->size - at, MSG_NOSIGNAL);
		if (sent < 0 && errno != EAGAIN)
			return error_from_errno("cannot send the request");
		at += (size_t)MAX(sent, 0);
	}
	return NULL;
}

static struct error *send_request(struct connection *peer,
				  const struct exchange *exchange)
{
	const struct http_request *request = &exchange->call->request;
	const struct url *url = request->url;
	const struct buf *body = request->body;
	AUTO_BUF struct buf text = { 0 };

	buf_printf(&text, "%s %s%s%s HTTP/1.1\r\nHost: %s\r\n",
		   body ? "POST" : "GET", *url->path ? url->path : "/",
		   *url->query ? "?" : "", url->query, url->authority);
	vec_for_each(header, &exchange->headers)
		buf_printf(&text, "%s\r\n", *header);
	if (body)
		buf_printf(&text, "Content-Length: %zu\r\n", body->size);
	buf_add_text(&text, "Connection: close\r\n\r\n");
	if (body)
		buf_add(&text, buf_text(body), body->size);
	return send_all(peer, &text);
}

/* Leaves some input unread. The stream's end is an error with the code EPIPE. */
static struct error *fill(struct connection *peer)
{
	while (peer->start == peer->end) {
		ssize_t got = -1;

		if (await(peer, POLLIN))
			got = recv(peer->fd, peer->input, sizeof(peer->input),
				   0);
		if (!got)
			errno = EPIPE;
		if (got <= 0 && errno != EAGAIN)
			return error_from_errno("no whole answer came");
		peer->start = 0;
		peer->end = (size_t)MAX(got, 0);
	}
	return NULL;
}

static struct error *read_line(struct connection *peer, struct buf *out)
{
	do {
		TRY(fill(peer));
		if (out->size >= HTTP_MAX_HEAD_BYTES)
			return error_new("the answer's header is too long");
		buf_add_char(out, peer->input[peer->start]);
	} while (peer->input[peer->start++] != '\n');
	return NULL;
}

static struct error *read_head(struct connection *peer, struct buf *head,
			       int *status)
{
	do {
		size_t before;

		buf_truncate(head, 0);
		TRY(read_line(peer, head));
		if (!text_starts_with(buf_text(head), "HTTP/1."))
			return error_new("the answer is not HTTP");
		*status = (int)strtol(head->data + strcspn(head->data, " "),
				      NULL, 10);
		do {
			before = head->size;
			TRY(read_line(peer, head));
		} while (head->size - before > strlen("\r\n"));
	} while (*status / 100 == 1);
	return NULL;
}

static struct error *read_bytes(struct connection *peer,
				const struct http_request *request,
				uint64_t size, struct http_answer *answer)
{
	while (size && !answer->cut) {
		size_t count;

		TRY(fill(peer));
		count = (size_t)MIN(size, peer->end - peer->start);
		transport_add_body(request, answer, peer->input + peer->start,
				   count);
		peer->start += count;
		size -= count;
	}
	return NULL;
}

static struct error *read_chunks(struct connection *peer,
				 const struct http_request *request,
				 struct http_answer *answer)
{
	for (;;) {
		AUTO_BUF struct buf line = { 0 };
		uint64_t size;

		TRY(read_line(peer, &line));
		size = strtoull(line.data, NULL, 16);
		TRY(read_bytes(peer, request, size, answer));
		if (!size || answer->cut)
			return NULL;
		TRY(read_line(peer, &line));
	}
}

static struct error *read_answer(struct connection *peer,
				 const struct http_request *request,
				 struct buf *head, struct http_answer *answer)
{
	AUTO_FREE char *encoding = NULL;
	AUTO_FREE char *length = NULL;
	struct error *err;

	TRY(read_head(peer, head, &answer->status));
	encoding = transport_header(head, "Transfer-Encoding");
	length = transport_header(head, "Content-Length");
	if (answer->status == 204)
		return NULL;
	if (!strcasecmp(encoding, "chunked"))
		return read_chunks(peer, request, answer);
	if (*length)
		return read_bytes(peer, request, strtoull(length, NULL, 10),
				  answer);
	err = read_bytes(peer, request, UINT64_MAX, answer);
	if (err && err->code != EPIPE)
		return err;
	error_free(err);
	return NULL;
}

static struct error *begin(struct connection *peer,
			   const struct exchange *exchange)
{
	const struct http_request *request = &exchange->call->request;

	peer->fd = -1;
	peer->start = peer->end = 0;
	TRY(http_supports(request->url, NULL));
	TRY(open_connection(peer, request->url->authority));
	/* A server may refuse a body unread, so its answer tells more. */
	error_free(send_request(peer, exchange));
	return NULL;
}

/* The first that has something to read, or any once the time is up. */
static size_t next_to_answer(const struct http_client *client, size_t count)
{
	struct pollfd open[HTTP_MAX_CALLS];
	size_t chosen = count;

	for (size_t i = 0; i < count; i++) {
		open[i] = (struct pollfd){ client->peers[i].fd, POLLIN, 0 };
		chosen = open[i].fd < 0 ? chosen : i;
	}
	if (chosen < count)
		poll(open, count, ms_left(&client->peers[chosen]));
	for (size_t i = 0; i < count; i++)
		if (open[i].revents)
			return i;
	return chosen;
}

void transport_run(struct http_client *client, struct exchange *exchanges,
		   size_t count)
{
	uint64_t start_ns = clock_monotonic_ns();

	for (size_t i = 0; i < count; i++) {
		struct error *err;

		client->peers[i].deadline_ns =
			start_ns + exchanges[i].call->request.timeout_ns;
		err = begin(&client->peers[i], &exchanges[i]);
		exchanges[i].call->unsent = err;
		if (err)
			transport_done(&exchanges[i], err);
	}
	for (size_t i; (i = next_to_answer(client, count)) < count;) {
		struct http_call *call = exchanges[i].call;
		struct error *err =
			read_answer(&client->peers[i], &call->request,
				    &exchanges[i].head, &call->answer);

		close_at(&client->peers[i].fd);
		transport_done(&exchanges[i], err);
	}
}
#endif
