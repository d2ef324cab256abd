// SPDX-License-Identifier: GPL-2.0-or-later
/* HTTP over a bare socket, a connection to a request, for small builds. */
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

struct http_client {
	int fd;
	uint64_t deadline_ns;
	char input[4096];
	size_t start, end; /* what is unread of @input */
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

/* Returns false with errno set. */
static bool await(const struct http_client *client, short events)
{
	for (;;) {
		struct pollfd wanted = { .fd = client->fd, .events = events };
		uint64_t now_ns = clock_monotonic_ns(), ms;
		int ready;

		if (now_ns >= client->deadline_ns) {
			errno = ETIMEDOUT;
			return false;
		}
		ms = (client->deadline_ns - now_ns) / NS_PER_MS + 1;
		ready = poll(&wanted, 1, (int)MIN(ms, INT32_MAX));
		if (ready > 0 || (ready < 0 && errno != EINTR))
			return ready > 0;
	}
}

/* Returns an errno value. */
static int connect_to(struct http_client *client, const struct addrinfo *to)
{
	socklen_t size = sizeof(int);
	int code = 0;

	client->fd = socket(to->ai_family,
			    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (client->fd < 0)
		return errno;
	if ((connect(client->fd, to->ai_addr, to->ai_addrlen) &&
	     errno != EINPROGRESS) ||
	    !await(client, POLLOUT) ||
	    getsockopt(client->fd, SOL_SOCKET, SO_ERROR, &code, &size))
		code = errno;
	if (code)
		close_at(&client->fd);
	return code;
}

static struct error *open_connection(struct http_client *client,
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
	for (struct addrinfo *to = found; to && client->fd < 0;
	     to = to->ai_next)
		code = connect_to(client, to);
	freeaddrinfo(found);
	errno = code;
	return code ? error_from_errno("cannot connect to %s", authority) :
		      NULL;
}

static struct error *send_all(struct http_client *client,
			      const struct buf *bytes)
{
	for (size_t at = 0; at < bytes->size;) {
		ssize_t sent = -1;

		if (await(client, POLLOUT))
			sent = send(client->fd, bytes->data + at,
				    bytes->size - at, MSG_NOSIGNAL);
		if (sent < 0 && errno != EAGAIN)
			return error_from_errno("cannot send the request");
		at += (size_t)MAX(sent, 0);
	}
	return NULL;
}

static struct error *send_request(struct http_client *client,
				  const struct http_request *request,
				  const char *const *headers)
{
	const struct url *url = request->url;
	const struct buf *body = request->body;
	AUTO_BUF struct buf text = { 0 };

	buf_printf(&text, "%s %s%s%s HTTP/1.1\r\nHost: %s\r\n",
		   body ? "POST" : "GET", *url->path ? url->path : "/",
		   *url->query ? "?" : "", url->query, url->authority);
	for (; *headers; headers++)
		buf_printf(&text, "%s\r\n", *headers);
	if (body)
		buf_printf(&text, "Content-Length: %zu\r\n", body->size);
	buf_add_text(&text, "Connection: close\r\n\r\n");
	if (body)
		buf_add(&text, buf_text(body), body->size);
	return send_all(client, &text);
}

/* Leaves some input unread. The stream's end is an error with the code EPIPE. */
static struct error *fill(struct http_client *client)
{
	while (client->start == client->end) {
		ssize_t got = -1;

		if (await(client, POLLIN))
			got = recv(client->fd, client->input,
				   sizeof(client->input), 0);
		if (!got)
			errno = EPIPE;
		if (got <= 0 && errno != EAGAIN)
			return error_from_errno("no whole answer came");
		client->start = 0;
		client->end = (size_t)MAX(got, 0);
	}
	return NULL;
}

static struct error *read_line(struct http_client *client, struct buf *out)
{
	do {
		TRY(fill(client));
		if (out->size >= HTTP_MAX_HEAD_BYTES)
			return error_new("the answer's header is too long");
		buf_add_char(out, client->input[client->start]);
	} while (client->input[client->start++] != '\n');
	return NULL;
}

static struct error *read_head(struct http_client *client, struct buf *head,
			       int *status)
{
	do {
		size_t before;

		buf_truncate(head, 0);
		TRY(read_line(client, head));
		if (!text_starts_with(buf_text(head), "HTTP/1."))
			return error_new("the answer is not HTTP");
		*status = (int)strtol(head->data + strcspn(head->data, " "),
				      NULL, 10);
		do {
			before = head->size;
			TRY(read_line(client, head));
		} while (head->size - before > strlen("\r\n"));
	} while (*status / 100 == 1);
	return NULL;
}

static struct error *read_bytes(struct http_client *client,
				const struct http_request *request,
				uint64_t size, struct http_answer *answer)
{
	while (size && !answer->cut) {
		size_t count;

		TRY(fill(client));
		count = (size_t)MIN(size, client->end - client->start);
		transport_add_body(request, answer,
				   client->input + client->start, count);
		client->start += count;
		size -= count;
	}
	return NULL;
}

static struct error *read_chunks(struct http_client *client,
				 const struct http_request *request,
				 struct http_answer *answer)
{
	for (;;) {
		AUTO_BUF struct buf line = { 0 };
		uint64_t size;

		TRY(read_line(client, &line));
		size = strtoull(line.data, NULL, 16);
		TRY(read_bytes(client, request, size, answer));
		if (!size || answer->cut)
			return NULL;
		TRY(read_line(client, &line));
	}
}

static struct error *read_answer(struct http_client *client,
				 const struct http_request *request,
				 struct buf *head, struct http_answer *answer)
{
	AUTO_FREE char *encoding = NULL;
	AUTO_FREE char *length = NULL;
	struct error *err;

	TRY(read_head(client, head, &answer->status));
	encoding = transport_header(head, "Transfer-Encoding");
	length = transport_header(head, "Content-Length");
	if (answer->status == 204)
		return NULL;
	if (!strcasecmp(encoding, "chunked"))
		return read_chunks(client, request, answer);
	if (*length)
		return read_bytes(client, request, strtoull(length, NULL, 10),
				  answer);
	err = read_bytes(client, request, UINT64_MAX, answer);
	if (err && err->code != EPIPE)
		return err;
	error_free(err);
	return NULL;
}

struct error *transport_exchange(struct http_client *client,
				 const struct http_request *request,
				 const char *const *headers, struct buf *head,
				 struct http_answer *answer)
{
	struct error *err;

	client->fd = -1;
	client->start = client->end = 0;
	client->deadline_ns = clock_monotonic_ns() + request->timeout_ns;
	TRY(open_connection(client, request->url->authority));
	/* A server may refuse a body unread, so its answer tells more. */
	error_free(send_request(client, request, headers));
	err = read_answer(client, request, head, answer);
	close_at(&client->fd);
	return err;
}
#endif
