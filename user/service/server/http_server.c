// SPDX-License-Identifier: GPL-2.0-or-later
/* Serves profiles, the index page, metrics and health over HTTP. */
#include "service/server/http_server.h"

#if WITH_HTTPD
#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>
#include <strings.h>

#include "net/connection_limit.h"
#include "net/peer_user.h"
#include "service/config/config.h"
#include "service/server/routes.h"
#include "util/accounts.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/thread.h"

/* Connections that were ended count until their threads have gone. */
#define MAX_THREADS (2 * CONNECTION_LIMIT)
#define MAX_PULLS 8
#define IDLE_SECONDS 30U
#define PLAIN "text/plain; charset=utf-8"
#define HTML "text/html; charset=utf-8"

#if MHD_VERSION < 0x00097002
typedef int handler_result;
#else
typedef enum MHD_Result handler_result;
#endif

struct http_server {
	struct collector *collector;
	struct status *status;
	int fd; /* until the daemon takes it */
	bool loopback;
	struct MHD_Daemon *daemon;
	pthread_mutex_t lock; /* guards @pulls */
	unsigned int pulls; /* under way */
	struct connection_limit connections;
};

struct reply {
	unsigned int status;
	const char *type;
	const char *header, *value; /* one more, optional */
	struct buf body;
	bool is_pull; /* counted as one until the answer has been sent */
	char disposition[PULL_NAME_BYTES + 32];
};

struct error *http_server_open(const char *listen, struct collector *collector,
			       struct status *status, struct http_server **out)
{
	struct socket_address address;
	int fd;

	TRY(error_context(listen_address_parse(listen, &address) ?:
				  listen_address_bind(&address, &fd),
			  "%s", listen));
	*out = xcalloc(1, sizeof(**out));
	**out = (struct http_server){ collector, status, fd, address.loopback };
	pthread_mutex_init(&(*out)->lock, NULL);
	(*out)->connections.port =
		socket_endpoint_of((struct sockaddr *)&address.storage).port;
	return NULL;
}

static void refuse(struct reply *reply, unsigned int status, const char *why)
{
	/* With this header, pprof shows the text to its user. */
	*reply = (struct reply){ status, PLAIN,	      "X-Go-Pprof",
				 "1",	 reply->body, reply->is_pull };
	buf_truncate(&reply->body, 0);
	text_add_printable(&reply->body, why);
	buf_add_char(&reply->body, '\n');
}

/* Takes constant time, so that timing does not reveal the token. */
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

/* It may come as a bearer token, or as any user's password for a browser. */
static bool has_token(struct MHD_Connection *connection, const char *token)
{
	const char *given = header(connection, "Authorization");
	AUTO_FREE char *password = NULL;

	if (given && !strncasecmp(given, "Bearer ", strlen("Bearer ")))
		return is_token(given + strlen("Bearer "), token);
	free(MHD_basic_auth_get_username_password(connection, &password));
	return password && is_token(password, token);
}

static int descriptor(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection,
				       MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

static bool admit_user(const struct config *config, int fd, struct reply *reply)
{
	AUTO_FREE char *why = NULL;
	uid_t uid;

	if (!peer_user_find(fd, &uid)) {
		refuse(reply, 403,
		       "cannot tell which user is asking, so listen-user does not apply: set listen-token-file");
		return false;
	}
	if (account_is_trusted(uid))
		return true;
	vec_for_each(user, &config->listen_users)
		if (*user == uid)
			return true;
	why = xasprintf(
		"user %u may not see this machine's stacks: ask as root, or give the service 'listen-user = %u' or a listen-token-file",
		(unsigned int)uid, (unsigned int)uid);
	refuse(reply, 403, why);
	return false;
}

/* @any_user is for a route that tells nothing about other processes. */
static bool admit(const struct http_server *server,
		  struct MHD_Connection *connection, bool any_user,
		  struct reply *reply)
{
	CLEANUP(config_put_at) struct config *config = config_current();
	const char *host = header(connection, "Host");

	if (config->listen_token) {
		if (has_token(connection, config->listen_token))
			return true;
		refuse(reply, 401, "give the token of listen-token-file");
		reply->header = "WWW-Authenticate";
		reply->value = "Basic realm=\"ehprof\"";
		return false;
	}
	/* The Host check stops a web page that points its name at loopback. */
	if (server->loopback && (!host || socket_host_is_literal(host)))
		return any_user ||
		       admit_user(config, descriptor(connection), reply);
	refuse(reply, 403,
	       "with no listen-token-file, only localhost is served");
	return false;
}

static bool count_pull(struct http_server *server, int fd, int change)
{
	LOCKED(&server->lock);

	if (change > 0 && server->pulls == MAX_PULLS)
		return false;
	server->pulls += change;
	connection_limit_pin(&server->connections, fd, change > 0);
	return true;
}

static const char *argument(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND,
					   name);
}

static void describe_answer(const struct pull *pull, const char *name,
			    struct reply *reply)
{
	bool is_text = pull->format == FORMAT_TEXT ||
		       pull->format == FORMAT_FOLDED;
	bool is_shown = is_text || pull->format == FORMAT_HTML;

	reply->type = is_text  ? PLAIN :
		      is_shown ? HTML :
				 "application/octet-stream";
	snprintf(reply->disposition, sizeof(reply->disposition),
		 "%s; filename=\"%s\"", is_shown ? "inline" : "attachment",
		 name);
	reply->header = "Content-Disposition";
	reply->value = reply->disposition;
}

static void refuse_for(struct reply *reply, const struct error *err)
{
	refuse(reply,
	       err->code == ENOENT || err->code == ESRCH ? 404 :
	       err->status == EXIT_USAGE		 ? 400 :
							   500,
	       err->message);
}

static void serve_profile(struct http_server *server,
			  struct MHD_Connection *connection,
			  enum pull_kind kind, struct reply *reply)
{
	const struct pull_query query = {
		argument(connection, "seconds"),  argument(connection, "pid"),
		argument(connection, "comm"),	  argument(connection, "event"),
		argument(connection, "format"),	  argument(connection, "debug"),
		argument(connection, "interval"),
	};
	int fd = descriptor(connection);
	char name[PULL_NAME_BYTES];
	struct pull pull;
	struct error *err = pprof_handler_parse(server->collector->sampling,
						kind, &query, &pull);

	if (err) {
		refuse(reply, 400, err->message);
	} else if (!count_pull(server, fd, 1)) {
		refuse(reply, 503, "too many profiles are being taken at once");
	} else {
		reply->is_pull = true;
		err = pprof_handler_run(server->collector, &pull, fd, name,
					&reply->body);
		if (err)
			refuse_for(reply, err);
		else
			describe_answer(&pull, name, reply);
	}
	error_free(err);
}

static void serve_index(struct http_server *server,
			struct MHD_Connection *connection, struct reply *reply)
{
	struct error *err = index_page_write(server->collector,
					     argument(connection, "interval"),
					     &reply->body);

	reply->type = HTML;
	if (err)
		refuse_for(reply, err);
	error_free(err);
}

static void serve_health(struct status *status, struct reply *reply)
{
	LOCKED(&status->lock);

	if (clock_monotonic_ns() > status->overdue_ns)
		refuse(reply, 503, "a profile is overdue");
	else
		buf_add_text(&reply->body, "ok\n");
}

static void route(struct http_server *server, struct MHD_Connection *connection,
		  const char *method, const char *path, struct reply *reply)
{
	enum pull_kind kind;

	if (!strcmp(path, "/healthz")) {
		serve_health(server->status, reply);
		return;
	}
	/* pprof asks for names that a profile lacks, and fails unless 200. */
	if (!admit(server, connection, !strcmp(path, "/metrics"), reply) ||
	    !strcmp(path, "/debug/pprof/symbol"))
		return;
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
		refuse(reply, 405, "use GET");
		reply->header = "Allow";
		reply->value = "GET, HEAD";
	} else if (pprof_handler_find(path, &kind)) {
		serve_profile(server, connection, kind, reply);
	} else if (!strcmp(path, "/metrics")) {
		reply->type = "text/plain; version=0.0.4; charset=utf-8";
		metrics_write(server->collector, server->status, &reply->body);
	} else if (!strcmp(path, "/") || !strcmp(path, "/debug/pprof/") ||
		   !strcmp(path, "/debug/pprof")) {
		serve_index(server, connection, reply);
	} else {
		refuse(reply, 404,
		       "try /, /metrics, /healthz, or under /debug/pprof/: profile, wall, threads, heap, mutex or history");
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

/* What a request's state points to. */
static char any_request, pull_request;

/* Called for the headers, for each piece of a body, and then once more. */
static handler_result on_request(void *server,
				 struct MHD_Connection *connection,
				 const char *path, const char *method,
				 const char *version, const char *upload,
				 size_t *upload_size, void **state)
{
	struct reply reply = { 200, PLAIN };

	if (!*state || *upload_size) {
		*state = &any_request;
		*upload_size = 0;
		return MHD_YES;
	}
	route(server, connection, method, path, &reply);
	if (reply.is_pull)
		*state = &pull_request;
	return send_reply(connection, &reply);
}

static void on_completed(void *server, struct MHD_Connection *connection,
			 void **state, enum MHD_RequestTerminationCode how)
{
	if (TAKE(*state) == &pull_request)
		count_pull(server, descriptor(connection), -1);
}

static handler_result on_accept(void *server, const struct sockaddr *peer,
				socklen_t size)
{
	connection_limit_add(&((struct http_server *)server)->connections,
			     peer);
	return MHD_YES;
}

struct error *http_server_start(struct http_server *server)
{
	server->daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_SELECT_INTERNALLY |
			MHD_USE_POLL,
		0, on_accept, server, on_request, server,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
		MHD_OPTION_LISTEN_SOCKET, take_fd(&server->fd),
		MHD_OPTION_CONNECTION_LIMIT, MAX_THREADS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)2 << 20, MHD_OPTION_END);
	return server->daemon ? NULL : error_new("cannot start the listener");
}

/* Stopping shuts each connection down, which ends its profile early. */
void http_server_close(struct http_server *server)
{
	if (!server)
		return;
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	close_at(&server->fd);
	free(server);
}

#else

struct error *http_server_open(const char *listen, struct collector *collector,
			       struct status *status, struct http_server **out)
{
	return error_not_built("listen", "HTTPD");
}

struct error *http_server_start(struct http_server *server)
{
	return NULL;
}

void http_server_close(struct http_server *server)
{
}
#endif
