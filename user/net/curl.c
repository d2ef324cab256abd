// SPDX-License-Identifier: GPL-2.0-or-later
/* HTTP through libcurl, with TLS and proxies. */
#include "net/transport.h"

#if WITH_CURL
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>

#include "util/clock.h"

struct http_client {
	CURL *curl;
	char reason[CURL_ERROR_SIZE];
};

struct exchange {
	const struct http_request *request;
	struct http_answer *answer;
	struct buf *head;
};

struct error *http_supports(const struct url *url,
			    const struct http_options *opts)
{
	return NULL;
}

static size_t on_header(char *bytes, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;

	if (exchange->head->size + size <= HTTP_MAX_HEAD_BYTES)
		buf_add(exchange->head, bytes, size);
	return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;

	if (!transport_add_body(exchange->request, exchange->answer, bytes,
				size))
		return 0;
	return size;
}

static void start_library(void)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct http_client *http_client_new(const struct http_options *opts)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct http_client *client = xcalloc(1, sizeof(*client));
	CURL *curl;

	pthread_once(&once, start_library);
	curl = client->curl = curl_easy_init();
	if (!curl)
		return client;
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->reason);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	if (!opts)
		return client;
	if (opts->ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, opts->ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	curl_easy_setopt(curl, CURLOPT_SSLCERT, opts->cert_file);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, opts->key_file);
	curl_easy_setopt(curl, CURLOPT_PROXY, opts->proxy);
	return client;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->curl);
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

struct error *transport_exchange(struct http_client *client,
				 const struct http_request *request,
				 const char *const *headers, struct buf *head,
				 struct http_answer *answer)
{
	struct exchange exchange = { request, answer, head };
	struct curl_slist *list;
	CURL *curl = client->curl;
	long status = 0;
	CURLcode result;

	if (!curl)
		return error_new("libcurl failed to start");
	/* Waiting for "100 Continue" would cost a round trip. */
	list = curl_slist_append(NULL, "Expect:");
	for (; *headers; headers++)
		list = curl_slist_append(list, *headers);
	set_request(curl, request);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
	client->reason[0] = '\0';
	result = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);
	curl_slist_free_all(list);

	if (result != CURLE_OK && !answer->cut)
		return error_new("%s", *client->reason ?
					       client->reason :
					       curl_easy_strerror(result));
	answer->status = (int)status;
	return NULL;
}
#endif
