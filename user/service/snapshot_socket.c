// SPDX-License-Identifier: GPL-2.0-or-later
/* One request of a fixed size, and one answer: a header, then a pprof or a reason. */
#include "service/snapshot_socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

#define VERSION 1
/* The main loop waits this long for a client, which may have been stopped. */
#define SERVE_SECONDS 3
#define ASK_SECONDS 120
#define MAX_ANSWER_BYTES (1U << 30)

/* Both have one layout for 32- and 64-bit readers. */
struct request {
	uint64_t version, last_ns;
	char event[32];
};

struct answer {
	uint64_t size;
	uint32_t failed, is_thinned;
	int64_t time_ns, duration_ns;
	uint64_t nr_samples;
};

static void limit_waits(int fd, int seconds)
{
	const struct timeval limit = { .tv_sec = seconds };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static struct error *new_socket(const char *path, int flags,
				struct sockaddr_un *address, int *fd)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address->sun_path))
		return error_usage("a socket's path takes 1 to %zu bytes",
				   sizeof(address->sun_path) - 1);
	memcpy(address->sun_path, path, strlen(path));
	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	return *fd < 0 ? error_from_errno("cannot make a socket") : NULL;
}

static bool is_stale(const struct sockaddr_un *address)
{
	AUTO_CLOSE int fd =
		socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	return !lstat(address->sun_path, &status) && S_ISSOCK(status.st_mode) &&
	       connect(fd, (const struct sockaddr *)address,
		       sizeof(*address)) &&
	       errno == ECONNREFUSED;
}

struct error *snapshot_socket_listen(const char *path, int *fd)
{
	AUTO_CLOSE int listener = -1;
	struct sockaddr_un address;

	TRY(new_socket(path, SOCK_NONBLOCK, &address, &listener));
	if (is_stale(&address))
		unlink(path);
	/* The file takes its mode from the socket. */
	if (fchmod(listener, 0600) ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, 8))
		return error_from_errno("cannot listen on %s", path);
	*fd = take_fd(&listener);
	return NULL;
}

static struct error *read_history(int client, struct collector *collector,
				  struct history_extract *extract)
{
	struct history_query query = { 0 };
	struct request request;
	struct ucred peer;
	socklen_t size = sizeof(peer);
	size_t event = 0;

	if (recv(client, &request, sizeof(request), MSG_WAITALL) !=
		    sizeof(request) ||
	    request.version != VERSION)
		return error_new(
			"the service is of another release: restart it");
	if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    (peer.uid && peer.uid != geteuid()))
		return error_new("a snapshot needs root: use sudo");
	request.event[sizeof(request.event) - 1] = '\0';
	if (*request.event)
		TRY(sampling_find(collector->sampling, request.event, &event));
	query.last_ns = request.last_ns;
	return collector_read_history(collector, event, &query, extract);
}

void snapshot_socket_serve(int listener, struct collector *collector)
{
	AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct history_extract extract = { 0 };
	struct answer answer;
	struct error *err;

	if (client < 0)
		return;
	limit_waits(client, SERVE_SECONDS);
	err = read_history(client, collector, &extract);
	if (err)
		buf_add_text(&extract.pprof, err->message);
	answer = (struct answer){ .size = extract.pprof.size,
				  .failed = err != NULL,
				  .is_thinned = extract.is_thinned,
				  .time_ns = extract.time_ns,
				  .duration_ns = extract.duration_ns,
				  .nr_samples = extract.nr_samples };
	if (file_write_all(client, &answer, sizeof(answer)))
		file_write_all(client, extract.pprof.data, extract.pprof.size);
	buf_free(&extract.pprof);
	error_free(err);
}

static struct error *connect_to_service(const char *path, int *fd)
{
	struct sockaddr_un address;

	TRY(new_socket(path, 0, &address, fd));
	limit_waits(*fd, ASK_SECONDS);
	if (!connect(*fd, (struct sockaddr *)&address, sizeof(address)))
		return NULL;
	if (errno == EACCES)
		return error_new("a snapshot needs root: use sudo");
	if (errno == ENOENT || errno == ECONNREFUSED)
		return error_new(
			"no service with a history answers on %s: start 'ehprof serve', which then keeps its last 10 minutes",
			path);
	return error_from_errno("cannot reach the service on %s", path);
}

struct error *snapshot_socket_ask(const char *path, const char *event,
				  uint64_t last_ns, struct history_extract *out)
{
	struct request request = { VERSION, last_ns };
	AUTO_CLOSE int fd = -1;
	struct answer answer;

	text_copy(request.event, sizeof(request.event), event ?: "", SIZE_MAX);
	TRY(connect_to_service(path, &fd));
	if (send(fd, &request, sizeof(request), MSG_NOSIGNAL) < 0 ||
	    recv(fd, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer))
		return error_new("the service did not answer: see its log");
	TRY(file_read_fd(fd, "the service's answer", MAX_ANSWER_BYTES,
			 &out->pprof));
	if (out->pprof.size != answer.size)
		return error_new(
			"the service's answer was cut short: try again");
	if (answer.failed)
		return error_new("%s", buf_text(&out->pprof));
	out->time_ns = answer.time_ns;
	out->duration_ns = answer.duration_ns;
	out->nr_samples = answer.nr_samples;
	out->is_thinned = answer.is_thinned;
	return NULL;
}
