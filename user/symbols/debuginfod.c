// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fetches debug files from the servers in DEBUGINFOD_URLS. The library is loaded
 * on first use, since it brings a TLS stack that a service should not pay for.
 */
#include "symbols/debuginfod.h"

#include <stdlib.h>
#include <string.h>

#if WITH_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/free_memory.h"
#include "util/text.h"
#include "util/thread.h"

#define LIBRARY "libdebuginfod.so.1"
#define LOAD(library, function) \
	((__typeof__(function) *)dlsym(library, #function))

#define LIBRARY_MEMORY (8U << 20)
/* As in the library, a server has the timeout to send each such amount. */
#define PROGRESS_BYTES (100 << 10)
#define DEFAULT_TIMEOUT_SECONDS 5
#define REPORT_INTERVAL_NS (3 * NS_PER_SECOND)
#define GIVE_UP_NS (600 * NS_PER_SECOND)
/* For all files together, well within the recorder's patience with a loader. */
#define RECORDING_ALLOWANCE_SECONDS 20
#define MAX_SHORT_TIMEOUTS 5

struct download {
	const struct debuginfod_request *request;
	uint64_t timeout_ns, progress_ns, next_report_ns;
	uint64_t deadline_ns; /* for the whole file */
	long progress_bytes;
	bool timed_out, is_overdue;
};

/* The library calls back on the thread that called it. */
static _Thread_local struct download *download;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int nr_timeouts;
static uint64_t last_timeout_ns, waited_ns, last_wait_ns;

/* As the library reads it, 0 or less means no limit. */
static long timeout_seconds(void)
{
	const char *text = getenv("DEBUGINFOD_TIMEOUT");
	long seconds = text && *text ? strtol(text, NULL, 10) :
				       DEFAULT_TIMEOUT_SECONDS;

	return seconds > 0 ? MIN(seconds, INT32_MAX) : INT32_MAX;
}

/*
 * A server that did not answer for one file would cost as much for each of the
 * others, so 0 says not to ask. Among several, the rest get a short while.
 */
static uint64_t next_timeout_ns(const char *servers)
{
	const char *second = strchr(servers, ' ');
	LOCKED(&lock);

	if (clock_monotonic_ns() - last_timeout_ns > GIVE_UP_NS)
		nr_timeouts = 0;
	if (!nr_timeouts)
		return (uint64_t)timeout_seconds() * NS_PER_SECOND;
	if (!second || !second[strspn(second, " ")])
		return 0;
	return nr_timeouts <= MAX_SHORT_TIMEOUTS ? NS_PER_SECOND : 0;
}

static uint64_t allowance_seconds(void)
{
	return (uint64_t)MAX(timeout_seconds(), RECORDING_ALLOWANCE_SECONDS);
}

/* Returns how much of a recording's allowance is left after @spent_ns more. */
static uint64_t spend_allowance(uint64_t spent_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t allowance_ns = allowance_seconds() * NS_PER_SECOND;
	LOCKED(&lock);

	if (now_ns - last_wait_ns > GIVE_UP_NS)
		waited_ns = 0;
	if (spent_ns)
		last_wait_ns = now_ns;
	waited_ns += spent_ns;
	return allowance_ns - MIN(allowance_ns, waited_ns);
}

static void count_timeout(void)
{
	LOCKED(&lock);

	nr_timeouts++;
	last_timeout_ns = clock_monotonic_ns();
}

static void report_progress(long done, long total)
{
	AUTO_FREE char *name = text_printable(download->request->name);

	if (total > 0 && done > 0)
		fprintf(stderr,
			"ehprof: fetching the debug file of %s: %ld of %ld KiB\n",
			name, done >> 10, total >> 10);
	else
		fprintf(stderr,
			"ehprof: waiting for debuginfod to send the debug file of %s\n",
			name);
}

/* Called about once a second. Returns whether to stop. */
static int watch(debuginfod_client *client, long done, long total)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (done - download->progress_bytes >= PROGRESS_BYTES) {
		download->progress_bytes = done;
		download->progress_ns = now_ns;
	}
	if (download->request->shows_progress &&
	    now_ns >= download->next_report_ns) {
		download->next_report_ns = now_ns + REPORT_INTERVAL_NS;
		report_progress(done, total);
	}
	download->timed_out = now_ns - download->progress_ns >=
			      download->timeout_ns;
	download->is_overdue = now_ns >= download->deadline_ns;
	return download->timed_out || download->is_overdue;
}

/* Where debuginfod-client-config(7) says that the library keeps the file. */
static char *cached_path(const char *build_id)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH");
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	AUTO_FREE char *old =
		xasprintf("%s/.debuginfod_client_cache", home ? home : "");

	if (chosen || !access(old, F_OK))
		return xasprintf("%s/%s/debuginfo", chosen ? chosen : old,
				 build_id);
	if (base && *base)
		return xasprintf("%s/debuginfod_client/%s/debuginfo", base,
				 build_id);
	return xasprintf("%s/.cache/debuginfod_client/%s/debuginfo",
			 home ? home : "", build_id);
}

static struct error *give_up(const struct download *state)
{
	AUTO_FREE char *cached = cached_path(state->request->build_id);
	struct stat status;

	/* Before 0.189 the library notes there that no server has the file. */
	if (!lstat(cached, &status) && !status.st_size)
		unlink(cached);
	if (state->is_overdue && !state->timed_out)
		return error_new(
			"debuginfod took over %llu s in all, so some debug files are missing: 'ehprof symbolize' waits for them",
			(unsigned long long)allowance_seconds());
	count_timeout();
	return error_new(
		"a debuginfod server did not answer within %ld s, so some debug files are missing: check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT",
		timeout_seconds());
}

static struct error *ask(struct download *state, char **path)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	debuginfod_client *client;
	int result;

	if (!library)
		return error_new("DEBUGINFOD_URLS is set, but " LIBRARY
				 " is not installed");
	client = LOAD(library, debuginfod_begin)();
	if (!client)
		return error_new("cannot start a debuginfod client");
	state->progress_ns = clock_monotonic_ns();
	state->next_report_ns = state->progress_ns + NS_PER_SECOND / 2;
	download = state;
	LOAD(library, debuginfod_set_progressfn)(client, watch);
	/* A length of 0 says that the id is in hex. */
	result = LOAD(library, debuginfod_find_debuginfo)(
		client, (const unsigned char *)state->request->build_id, 0,
		path);
	LOAD(library, debuginfod_end)(client);
	download = NULL;
	if (result >= 0) {
		close(result);
		return NULL;
	}
	*path = NULL;
	errno = -result;
	if (state->timed_out || state->is_overdue || errno == ETIME)
		return give_up(state);
	if (errno == ENOENT)
		return NULL;
	return error_from_errno(
		"cannot fetch debug files from DEBUGINFOD_URLS");
}

static struct error *fetch(const char *servers,
			   const struct debuginfod_request *request,
			   char **path)
{
	struct download state = { .request = request,
				  .timeout_ns = next_timeout_ns(servers),
				  .deadline_ns = UINT64_MAX };
	uint64_t start_ns = clock_monotonic_ns();
	struct error *err;

	if (request->is_recording)
		state.deadline_ns = start_ns + spend_allowance(0);
	if (!state.timeout_ns || state.deadline_ns == start_ns) {
		*path = cached_path(request->build_id);
		state.is_overdue = true;
		return state.timeout_ns ? give_up(&state) : NULL;
	}
	if (!free_memory_spares(LIBRARY_MEMORY))
		return error_new(
			"there is too little free memory to ask DEBUGINFOD_URLS");
	err = ask(&state, path);
	spend_allowance(clock_monotonic_ns() - start_ns);
	return err;
}
#else
static struct error *fetch(const char *servers,
			   const struct debuginfod_request *request,
			   char **path)
{
	return error_not_built("DEBUGINFOD_URLS", "DEBUGINFOD");
}
#endif

struct error *debuginfod_fetch(const struct debuginfod_request *request,
			       char **path)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	*path = NULL;
	if (servers)
		servers += strspn(servers, " ");
	if (!servers || !*servers)
		return NULL;
	return fetch(servers, request, path);
}
