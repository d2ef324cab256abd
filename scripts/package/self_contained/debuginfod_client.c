// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The four functions of libdebuginfod that the reader calls, since that library
 * has no static build. The cache is laid out as the library's is.
 */
#include "util/memory.h"

#if WITH_DEBUGINFOD && WITH_CURL
#include <curl/curl.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"

#define MAX_SERVERS 16
#define MAX_REDIRECTS 6L
#define WAIT_MS 250
/* For this long, an empty file in the cache says that no server has the file. */
#define MISS_SECONDS 600

/* All servers are asked at once, and the first to send a byte is heard out. */
struct debuginfod_client {
	debuginfod_progressfn_t progress;
	CURLM *multi;
	struct request {
		debuginfod_client *client;
		CURL *curl;
	} requests[MAX_SERVERS], *chosen;
	int fd;
	long received;
};

debuginfod_client *debuginfod_begin(void)
{
	debuginfod_client *client = xcalloc(1, sizeof(*client));

	curl_global_init(CURL_GLOBAL_DEFAULT);
	client->multi = curl_multi_init();
	return client;
}

void debuginfod_set_progressfn(debuginfod_client *client,
			       debuginfod_progressfn_t fn)
{
	client->progress = fn;
}

void debuginfod_end(debuginfod_client *client)
{
	for (size_t i = 0; i < MAX_SERVERS && client->requests[i].curl; i++) {
		curl_multi_remove_handle(client->multi,
					 client->requests[i].curl);
		curl_easy_cleanup(client->requests[i].curl);
	}
	curl_multi_cleanup(client->multi);
	free(client);
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
	struct request *request = context;
	debuginfod_client *client = request->client;

	if (!client->chosen)
		client->chosen = request;
	if (client->chosen != request ||
	    !file_write_all(client->fd, bytes, size))
		return 0;
	client->received += (long)size;
	return size;
}

static void ask(struct request *request, const char *server, const char *id)
{
	const char *slash = server[strlen(server) - 1] == '/' ? "" : "/";
	AUTO_FREE char *url =
		xasprintf("%s%sbuildid/%s/debuginfo", server, slash, id);
	const char *limit = getenv("DEBUGINFOD_MAXSIZE");
	CURL *curl = request->curl = curl_easy_init();

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
	curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "ehprof/" EHPROF_VERSION);
	curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE,
			 (curl_off_t)(limit ? strtoll(limit, NULL, 10) : 0));
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
	curl_multi_add_handle(request->client->multi, curl);
}

/* The errno value for a request that brought no file. */
static int failure_of(const CURLMsg *news)
{
	long status = 0;

	curl_easy_getinfo(news->easy_handle, CURLINFO_RESPONSE_CODE, &status);
	switch (news->data.result) {
	case CURLE_HTTP_RETURNED_ERROR:
		return status < 500 ? ENOENT : EREMOTEIO;
	case CURLE_OK:
	case CURLE_FILE_COULDNT_READ_FILE:
		return ENOENT;
	case CURLE_COULDNT_RESOLVE_HOST:
		return EHOSTUNREACH;
	case CURLE_COULDNT_CONNECT:
	case CURLE_PEER_FAILED_VERIFICATION:
		return ECONNREFUSED;
	case CURLE_FILESIZE_EXCEEDED:
		return EFBIG;
	default:
		return EIO;
	}
}

/* Returns 0 once the file is whole, or an errno value. */
static int download(debuginfod_client *client, const char *id)
{
	AUTO_FREE char *servers = xstrdup(getenv("DEBUGINFOD_URLS") ?: "");
	char *rest = servers, *server;
	int code = ENOENT, running = 1, more;
	const CURLMsg *news;

	for (size_t i = 0;
	     i < MAX_SERVERS && (server = strtok_r(rest, " ", &rest)); i++) {
		client->requests[i].client = client;
		ask(&client->requests[i], server, id);
	}
	while (running) {
		curl_off_t total = 0;

		if (curl_multi_wait(client->multi, NULL, 0, WAIT_MS, NULL) ||
		    curl_multi_perform(client->multi, &running))
			return EIO;
		while ((news = curl_multi_info_read(client->multi, &more))) {
			if (client->chosen &&
			    client->chosen->curl == news->easy_handle)
				return news->data.result ? failure_of(news) : 0;
			if (code == ENOENT)
				code = failure_of(news);
		}
		if (client->chosen)
			curl_easy_getinfo(client->chosen->curl,
					  CURLINFO_CONTENT_LENGTH_DOWNLOAD_T,
					  &total);
		if (running && client->progress &&
		    client->progress(client, client->received, (long)total))
			return ETIME;
	}
	return code;
}

/* As debuginfod-client-config(7) has it. */
static char *cache_folder(void)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH");
	const char *base = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "";
	AUTO_FREE char *old = xasprintf("%s/.debuginfod_client_cache", home);

	if (chosen || !access(old, F_OK))
		return xstrdup(chosen ?: old);
	if (base && *base)
		return xasprintf("%s/debuginfod_client", base);
	return xasprintf("%s/.cache/debuginfod_client", home);
}

/* Leaves the file at @path, or an empty one for a miss. Returns an errno value. */
static int fill_cache(debuginfod_client *client, const char *id,
		      const char *path)
{
	AUTO_FREE char *partial = xasprintf("%s.XXXXXX", path);
	int code;

	for (char *at = partial; (at = strchr(at + 1, '/'));) {
		*at = '\0';
		mkdir(partial, 0700);
		*at = '/';
	}
	client->fd = mkostemp(partial, O_CLOEXEC);
	if (client->fd < 0)
		return errno;
	code = download(client, id);
	close(client->fd);
	if ((!code || (code == ENOENT && !client->received)) &&
	    rename(partial, path))
		code = errno;
	unlink(partial);
	return code;
}

/* @build_id is in hex, which the library takes a @build_id_len of 0 to mean. */
int debuginfod_find_debuginfo(debuginfod_client *client,
			      const unsigned char *build_id, int build_id_len,
			      char **path)
{
	const char *id = (const char *)build_id;
	AUTO_FREE char *folder = cache_folder();
	AUTO_FREE char *cached = NULL;
	struct stat status;
	int code = 0, fd;

	if (build_id_len || !*id || id[strspn(id, "0123456789abcdefABCDEF")])
		return -EINVAL;
	cached = xasprintf("%s/%s/debuginfo", folder, id);
	if (stat(cached, &status) ||
	    (!status.st_size && time(NULL) - status.st_mtime > MISS_SECONDS))
		code = fill_cache(client, id, cached);
	else if (!status.st_size)
		code = ENOENT;
	if (code)
		return -code;
	fd = open(cached, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	*path = TAKE(cached);
	return fd;
}
#endif
