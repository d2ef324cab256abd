// SPDX-License-Identifier: GPL-2.0-or-later
/* Serves profiles, the index page, metrics and health over HTTP. */
#include "service/listener.h"

#if WITH_HTTPD
#include <microhttpd.h>
#include <strings.h>

#include "net/socket.h"
#include "service/metrics.h"
#include "service/pull.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/thread.h"

#define MAX_CONNECTIONS 32U
#define MAX_PULLS 8
#define IDLE_SECONDS 30U
#define PLAIN "text/plain; charset=utf-8"
#define HTML "text/html; charset=utf-8"

#if MHD_VERSION < 0x00097002
typedef int handler_result;
#else
typedef enum MHD_Result handler_result;
#endif

struct listener {
	struct service *service;
	int fd; /* until the daemon takes it */
	bool loopback;
	struct MHD_Daemon *daemon;
	unsigned int pulls; /* under way; guarded by the service's lock */
};

struct reply {
	unsigned int status;
	const char *type;
	const char *header, *value; /* one more, optional */
	struct buf body;
};

struct error *listener_check(const struct settings *settings)
{
	struct socket_address address;

	TRY(error_context(socket_parse(settings->listen, &address), "listen"));
	if (address.loopback || settings->listen_token)
		return NULL;
	return error_new(
		"listening on %s shows every process's stacks to the network: set listen-token-file, or give a bare port for loopback",
		settings->listen);
}

struct error *listener_open(struct service *service, struct listener **out)
{
	const char *text = service->first->listen;
	struct socket_address address;
	int fd;

	TRY(error_context(socket_parse(text, &address) ?:
				  socket_listen(&address, &fd),
			  "%s", text));
	*out = xcalloc(1, sizeof(**out));
	**out = (struct listener){ service, fd, address.loopback };
	return NULL;
}

static void refuse(struct reply *reply, unsigned int status, const char *why)
{
	/* With this header, pprof shows the text to its user. */
	*reply =
		(struct reply){ status, PLAIN, "X-Go-Pprof", "1", reply->body };
	buf_truncate(&reply->body, 0);
	text_add_printable(&reply->body, why);
	buf_add_char(&reply->body, '\n');
}

/* Takes as long wherever the two differ. */
static bool is_token(const char *given, const char *token)
{
	size_t length = strlen(token), given_length = strlen(given);
	unsigned int difference = given_length != length;

	for (size_t i = 0; i < given_length; i++)
		difference |= (unsigned char)(given[i] ^ token[i % length]);
	return !difference;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* As a bearer token, or as any user's password, for browsers and pprof. */
static bool has_token(struct MHD_Connection *connection, const char *token)
{
	const char *given = header(connection, "Authorization");
	AUTO_FREE char *password = NULL;

	if (given && !strncasecmp(given, "Bearer ", strlen("Bearer ")))
		return is_token(given + strlen("Bearer "), token);
	free(MHD_basic_auth_get_username_password(connection, &password));
	return password && is_token(password, token);
}

static bool admit(const struct listener *listener,
		  struct MHD_Connection *connection, struct reply *reply)
{
	CLEANUP(settings_put_at) struct settings *settings = settings_current();
	const char *host = header(connection, "Host");

	if (settings->listen_token) {
		if (has_token(connection, settings->listen_token))
			return true;
		refuse(reply, 401, "give the token of listen-token-file");
		reply->header = "WWW-Authenticate";
		reply->value = "Basic realm=\"ehprof\"";
		return false;
	}
	/* Else a web page could point a name of its own at loopback. */
	if (listener->loopback && (!host || socket_host_is_literal(host)))
		return true;
	refuse(reply, 403,
	       "with no listen-token-file, only localhost is served");
	return false;
}

static bool count_pull(struct listener *listener, int change)
{
	LOCKED(&listener->service->lock);

	if (change > 0 && listener->pulls == MAX_PULLS)
		return false;
	listener->pulls += change;
	return true;
}

static const char *argument(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND,
					   name);
}

static void serve_profile(struct listener *listener,
			  struct MHD_Connection *connection,
			  struct reply *reply)
{
	const struct pull_query query = {
		argument(connection, "seconds"), argument(connection, "pid"),
		argument(connection, "comm"),	 argument(connection, "event"),
		argument(connection, "format"),
	};
	const union MHD_ConnectionInfo *socket = MHD_get_connection_info(
		connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	struct pull pull;
	struct error *err = pull_parse(listener->service, &query, &pull);

	if (err) {
		refuse(reply, 400, err->message);
	} else if (!count_pull(listener, 1)) {
		refuse(reply, 503, "too many profiles are being taken at once");
	} else {
		reply->type = pull.format == FORMAT_HTML ? HTML : PLAIN;
		if (pull.format == FORMAT_PPROF) {
			reply->type = "application/octet-stream";
			reply->header = "Content-Disposition";
			reply->value = "attachment; filename=\"profile.pb.gz\"";
		}
		err = pull_run(listener->service, &pull, socket->connect_fd,
			       &reply->body);
		count_pull(listener, -1);
		if (err)
			refuse(reply, 500, err->message);
	}
	error_free(err);
}

static void serve_health(struct service *service, struct reply *reply)
{
	LOCKED(&service->lock);

	if (clock_monotonic_ns() > service->overdue_ns)
		refuse(reply, 503, "a profile is overdue");
	else
		buf_add_text(&reply->body, "ok\n");
}

static void serve_index(struct service *service, struct reply *reply)
{
	LOCKED(&service->lock);

	reply->type = HTML;
	census_write_page(&service->census, &reply->body);
}

static void route(struct listener *listener, struct MHD_Connection *connection,
		  const char *method, const char *path, struct reply *reply)
{
	if (!strcmp(path, "/healthz")) {
		serve_health(listener->service, reply);
		return;
	}
	/* pprof asks for names that a profile lacks, and fails unless 200. */
	if (!admit(listener, connection, reply) ||
	    !strcmp(path, "/debug/pprof/symbol"))
		return;
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
		refuse(reply, 405, "use GET");
		reply->header = "Allow";
		reply->value = "GET, HEAD";
	} else if (!strcmp(path, "/debug/pprof/profile")) {
		serve_profile(listener, connection, reply);
	} else if (!strcmp(path, "/metrics")) {
		reply->type = "text/plain; version=0.0.4; charset=utf-8";
		metrics_write(listener->service, &reply->body);
	} else if (!strcmp(path, "/") || !strcmp(path, "/debug/pprof/") ||
		   !strcmp(path, "/debug/pprof")) {
		serve_index(listener->service, reply);
	} else {
		refuse(reply, 404,
		       "try /, /debug/pprof/profile, /metrics or /healthz");
	}
}

static handler_result send_reply(struct MHD_Connection *connection,
				 struct reply *reply)
{
	size_t size = reply->body.size;
	struct MHD_Response *response = MHD_create_response_from_buffer(
		size, buf_take(&reply->body), MHD_RESPMEM_MUST_FREE);
	handler_result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", reply->type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Cache-Control", "no-store");
	if (reply->header)
		MHD_add_response_header(response, reply->header, reply->value);
	result = MHD_queue_response(connection, reply->status, response);
	MHD_destroy_response(response);
	return result;
}

/* Called for the headers, for each piece of a body, and then once more. */
static handler_result on_request(void *listener,
				 struct MHD_Connection *connection,
				 const char *path, const char *method,
				 const char *version, const char *upload,
				 size_t *upload_size, void **state)
{
	struct reply reply = { 200, PLAIN };

	if (!*state || *upload_size) {
		*state = listener;
		*upload_size = 0;
		return MHD_YES;
	}
	route(listener, connection, method, path, &reply);
	return send_reply(connection, &reply);
}

struct error *listener_start(struct listener *listener)
{
	listener->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_SELECT_INTERNALLY |
			MHD_USE_POLL,
		0, NULL, NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET,
		take_fd(&listener->fd), MHD_OPTION_CONNECTION_LIMIT,
		MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)2 << 20, MHD_OPTION_END);
	return listener->daemon ? NULL : error_new("cannot start the listener");
}

/* Stopping shuts each connection down, which ends its profile early. */
void listener_close(struct listener *listener)
{
	if (!listener)
		return;
	if (listener->daemon)
		MHD_stop_daemon(listener->daemon);
	close_at(&listener->fd);
	free(listener);
}

#else

struct error *listener_check(const struct settings *settings)
{
	return error_not_built("listen", "HTTPD");
}

struct error *listener_open(struct service *service, struct listener **out)
{
	return listener_check(service->first);
}

struct error *listener_start(struct listener *listener)
{
	return NULL;
}

void listener_close(struct listener *listener)
{
}
#endif
