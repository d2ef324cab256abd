// SPDX-License-Identifier: GPL-2.0-or-later
/* HTTP through libcurl, with TLS and proxies. */
#include "net/http.h"
#include "net/transport.h"

#if WITH_CURL
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>

#include "util/clock.h"

#define WAIT_MS 1000

struct lane {
	CURL *curl;
	struct exchange *exchange; /* while it runs */
	struct curl_slist *headers;
	char reason[CURL_ERROR_SIZE];
};

/* The lanes share connections, and over HTTP/2 a single one. */
struct http_client {
	CURLM *multi;
	const struct http_options *opts;
	struct lane lanes[HTTP_MAX_CALLS];
};

struct error *http_supports(const struct url *url,
			    const struct http_options *opts)
{
	return NULL;
}

static size_t on_header(char *bytes, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;

	if (exchange->head.size + size <= HTTP_MAX_HEAD_BYTES)
		buf_add(&exchange->head, bytes, size);
	return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
	struct http_call *call = ((struct exchange *)context)->call;

	if (!transport_add_body(&call->request, &call->answer, bytes, size))
		return 0;
	return size;
}

static void start_library(void)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
}

static void open_lane(struct lane *lane, const struct http_options *opts)
{
	CURL *curl = lane->curl = curl_easy_init();

	if (!curl)
		return;
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, lane->reason);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	if (!opts)
		return;
	if (opts->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, opts->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_SSLCERT, opts->cert_file);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, opts->key_file);
	curl_easy_setopt(curl, CURLOPT_PROXY, opts->proxy);
}

struct http_client *http_client_new(const struct http_options *opts)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct http_client *client = xcalloc(1, sizeof(*client));

	pthread_once(&once, start_library);
	client->multi = curl_multi_init();
	curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS,
			  (long)HTTP_MAX_CALLS);
	client->opts = opts;
	return client;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	for (size_t i = 0; i < HTTP_MAX_CALLS; i++)
		curl_easy_cleanup(client->lanes[i].curl);
	curl_multi_cleanup(client->multi);
	free(client);
}

static void set_request(CURL *curl, const struct http_request *request)
{
	const struct url *url = request->url;
	AUTO_FREE char *start = url_public(url);
	AUTO_FREE char *whole =
		xasprintf("%s%s%s", start, *url->query ? "?" : "", url->query);

	curl_easy_setopt(curl, CURLOPT_URL, whole);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
			 (long)MIN(request->timeout_ns / NS_PER_MS, INT32_MAX));
	if (!request->body) {
		curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
		return;
	}
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE,
			 (long)request->body->size);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buf_text(request->body));
}

static void finish(struct http_client *client, struct lane *lane,
		   CURLcode result)
{
	struct exchange *exchange = TAKE(lane->exchange);
	struct http_answer *answer = &exchange->call->answer;
	struct error *err = NULL;
	long status = 0, sent = 0, connections = 1;

	curl_easy_getinfo(lane->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(lane->curl, CURLINFO_REQUEST_SIZE, &sent);
	curl_easy_getinfo(lane->curl, CURLINFO_NUM_CONNECTS, &connections);
	exchange->call->unsent = !sent;
	exchange->call->made_no_connection = !connections;
	curl_multi_remove_handle(client->multi, lane->curl);
	curl_easy_setopt(lane->curl, CURLOPT_HTTPHEADER, NULL);
	curl_slist_free_all(TAKE(lane->headers));
	answer->status = (int)status;
	if (result != CURLE_OK && !answer->cut)
		err = error_new("%s", *lane->reason ?
					      lane->reason :
					      curl_easy_strerror(result));
	transport_done(exchange, err);
}

static void begin(struct http_client *client, struct lane *lane,
		  struct exchange *exchange)
{
	if (!lane->curl)
		open_lane(lane, client->opts);
	lane->exchange = exchange;
	lane->reason[0] = '\0';
	/* Waiting for "100 Continue" would cost a round trip. */
	lane->headers = curl_slist_append(NULL, "Expect:");
	vec_for_each(header, &exchange->headers)
		lane->headers = curl_slist_append(lane->headers, *header);
	set_request(lane->curl, &exchange->call->request);
	curl_easy_setopt(lane->curl, CURLOPT_HTTPHEADER, lane->headers);
	curl_easy_setopt(lane->curl, CURLOPT_HEADERDATA, exchange);
	curl_easy_setopt(lane->curl, CURLOPT_WRITEDATA, exchange);
	curl_multi_add_handle(client->multi, lane->curl);
}

static void collect(struct http_client *client)
{
	const CURLMsg *news;
	int more;

	while ((news = curl_multi_info_read(client->multi, &more))) {
		struct lane *lane = client->lanes;

		while (lane->curl != news->easy_handle)
			lane++;
		finish(client, lane, news->data.result);
	}
}

void transport_run(struct http_client *client, struct exchange *exchanges,
		   size_t count)
{
	int running;

	for (size_t i = 0; i < count; i++)
		begin(client, &client->lanes[i], &exchanges[i]);
	while (curl_multi_perform(client->multi, &running) == CURLM_OK) {
		collect(client);
		if (!running)
			break;
		curl_multi_wait(client->multi, NULL, 0, WAIT_MS, NULL);
	}
	for (size_t i = 0; i < count; i++)
		if (client->lanes[i].exchange)
			finish(client, &client->lanes[i], CURLE_FAILED_INIT);
}
#endif
