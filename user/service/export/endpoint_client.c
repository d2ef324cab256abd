// SPDX-License-Identifier: GPL-2.0-or-later
/* Talks to one server, and knows its route, credentials and clock. */
#include "service/export/endpoint_client.h"

#include "util/log.h"
#include "util/clock.h"
#include "util/gzip.h"
#include "util/text.h"

#define MAX_ANSWER_BYTES (256 << 10)
#define MAX_REASON_BYTES 600
#define SECOND_NS ((int64_t)NS_PER_SECOND)
#define TOLERATED_SKEW_NS (300 * SECOND_NS)
#define LATEST_DATE (INT64_MAX / 2 / SECOND_NS)

static const struct route_form {
	const char *path, *content_type;
	bool encoded; /* it needs Content-Encoding; a pprof is gzip anyway */
	push_batch_write_fn *write;
} forms[] = {
	[ROUTE_PUSH] = { "/push.v1.PusherService/Push", "application/proto",
			 true, pyroscope_write_push },
	[ROUTE_INGEST] = { "/ingest", "application/octet-stream", false,
			   pyroscope_write_ingest },
	[ROUTE_OTLP] = { "/v1development/profiles", "application/x-protobuf",
			 true, otlp_write },
};

struct endpoint_client {
	const char *name;
	struct config *config;
	const struct endpoint *endpoint;
	const struct route_form *form;
	struct http_client *http;
	char *path;
	VEC(char *) headers; /* ends with NULL */
	struct buf secrets; /* each ends with a zero byte */
	int64_t server_boot_ns; /* our boot by the server's clock, or 0 */
};

static void choose_route(struct endpoint_client *client)
{
	const char *base = client->endpoint->url.path;
	enum route route = client->endpoint->route;
	size_t length = strlen(base);
	AUTO_FREE char *path = NULL;

	while (length && base[length - 1] == '/')
		length--;
	path = xstrndup(base, length);
	if (route == ROUTE_PUSH &&
	    text_ends_with(path, forms[ROUTE_INGEST].path))
		route = ROUTE_INGEST;
	client->form = &forms[route];
	if (text_ends_with(path, client->form->path))
		client->path = TAKE(path);
	else
		client->path = xasprintf("%s%s", path, client->form->path);
}

/* The secret is what follows the last @separator, or all of @text. */
static void add_secret(struct endpoint_client *client, const char *text,
		       char separator)
{
	const char *mark = text && separator ? strrchr(text, separator) : NULL;
	const char *secret = mark ? mark + 1 : text;

	if (secret && *secret)
		buf_add(&client->secrets, secret, strlen(secret) + 1);
}

static void add_credentials(struct endpoint_client *client)
{
	const struct endpoint *to = client->endpoint;
	AUTO_FREE char *pair =
		to->user ? xasprintf("%s:%s", to->user, to->password ?: "") :
			   xstrdup(to->url.credentials);
	AUTO_FREE char *basic = http_basic_auth(pair);

	if (to->token)
		vec_push(&client->headers,
			 xasprintf("Authorization: Bearer %s", to->token));
	if (to->user)
		vec_push(&client->headers,
			 xasprintf("Authorization: %s", basic));
	add_secret(client, to->token, 0);
	add_secret(client, basic, ' ');
	add_secret(client, strchr(pair, ':') ? strchr(pair, ':') + 1 : pair, 0);
	add_secret(client, to->url.query, 0);
	/* libcurl may quote a proxy's URL, password and all. */
	if (to->http.proxy && strchr(to->http.proxy, '@'))
		add_secret(client, to->http.proxy, 0);
}

static void add_headers(struct endpoint_client *client)
{
	const struct endpoint *to = client->endpoint;

	vec_push(&client->headers,
		 xasprintf("Content-Type: %s", client->form->content_type));
	if (client->form->encoded)
		vec_push(&client->headers, xstrdup("Content-Encoding: gzip"));
	if (to->tenant)
		vec_push(&client->headers,
			 xasprintf("X-Scope-OrgID: %s", to->tenant));
	add_credentials(client);
	vec_for_each(header, &to->headers) {
		vec_push(&client->headers, xstrdup(*header));
		add_secret(client, strchr(*header, ':') + 1, ' ');
	}
	vec_push(&client->headers, NULL);
}

void endpoint_client_follow(struct endpoint_client **client, const char *name,
			    struct config *config,
			    const struct endpoint *endpoint)
{
	struct endpoint_client fresh = { name, config, endpoint };

	if (*client && (*client)->config == config)
		return;
	config_get(config);
	fresh.http = http_client_new(&endpoint->http);
	choose_route(&fresh);
	add_headers(&fresh);
	endpoint_client_free(*client);
	*client = xmemdup(&fresh, sizeof(fresh));
}

void endpoint_client_free(struct endpoint_client *client)
{
	if (!client)
		return;
	vec_for_each(header, &client->headers)
		free(*header);
	vec_free(&client->headers);
	buf_free(&client->secrets);
	free(client->path);
	http_client_free(client->http);
	config_put(client->config);
	free(client);
}

void endpoint_client_write(const struct endpoint_client *client,
			   const struct push_batch *batch, struct post *post)
{
	buf_truncate(&post->body, 0);
	buf_truncate(&post->query, 0);
	client->form->write(batch, &post->body, &post->query);
}

static int64_t local_boot_time_ns(void)
{
	return (int64_t)(clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME));
}

int64_t endpoint_client_boot_ns(const struct endpoint_client *client)
{
	int64_t local_ns = local_boot_time_ns();

	if (client->server_boot_ns &&
	    llabs(client->server_boot_ns - local_ns) > TOLERATED_SKEW_NS)
		return client->server_boot_ns;
	return local_ns;
}

static void learn_time(struct endpoint_client *client, int64_t date)
{
	int64_t boot_ns, skew_ns;

	if (!date || date > LATEST_DATE)
		return;
	boot_ns = date * SECOND_NS - (int64_t)clock_read_ns(CLOCK_BOOTTIME);
	/* The header counts whole seconds, and times should not wander. */
	if (llabs(boot_ns - client->server_boot_ns) < 10 * SECOND_NS)
		return;
	client->server_boot_ns = boot_ns;
	skew_ns = local_boot_time_ns() - boot_ns;
	if (llabs(skew_ns) > TOLERATED_SKEW_NS)
		log_warn("the clocks disagree: going by the server's",
			 "destination", client->name, "seconds_ahead",
			 LOG_NUMBER(skew_ns / SECOND_NS));
}

struct error *endpoint_client_prepare(const struct endpoint_client *client,
				      struct post *post, struct http_call *call)
{
	const char *own = client->endpoint->url.query;

	if (*own)
		buf_printf(&post->query, "%s%s", post->query.size ? "&" : "",
			   own);
	post->url = client->endpoint->url;
	post->url.path = client->path;
	post->url.query = (char *)buf_text(&post->query);
	call->request = (struct http_request){
		.url = &post->url,
		.headers = (const char *const *)client->headers.items,
		.body = &post->packed,
		.timeout_ns = client->config->timeout_ns,
		.max_answer = MAX_ANSWER_BYTES,
	};
	return gzip_compress(buf_text(&post->body), post->body.size,
			     &post->packed);
}

void endpoint_client_send(struct endpoint_client *client,
			  struct http_call *calls, size_t count,
			  http_done_fn *done, void *context)
{
	http_send_all(client->http, calls, count, done, context);
	for (size_t i = 0; i < count; i++)
		learn_time(client, calls[i].answer.date);
}

void endpoint_client_clear(struct post *post, struct http_call *call)
{
	buf_free(&post->body);
	buf_free(&post->query);
	buf_free(&post->packed);
	http_answer_free(&call->answer);
	error_free(call->err);
	memset(post, 0, sizeof(*post));
	memset(call, 0, sizeof(*call));
}

/* A web page comes from a proxy, a captive portal or a wrong URL. */
enum response_class endpoint_client_classify(const struct http_call *call)
{
	const struct http_answer *answer = &call->answer;
	int status = answer->status;

	if (call->err)
		return RESPONSE_UNAVAILABLE;
	if (status / 100 == 2 && !answer->is_page)
		return RESPONSE_TAKEN;
	if (answer->retry_after_seconds)
		return RESPONSE_UNAVAILABLE;
	if (answer->is_page)
		return status == 413 || status == 429 ? RESPONSE_DECLINED :
							RESPONSE_UNAVAILABLE;
	/* /ingest answers 422 for any fault, and quotes its Connect code. */
	if (status == 400 || status == 413 ||
	    (status == 422 &&
	     strstr(buf_text(&answer->body), "invalid_argument")))
		return RESPONSE_REFUSED;
	return status == 422 || status == 429 || status == 500 ?
		       RESPONSE_DECLINED :
		       RESPONSE_UNAVAILABLE;
}

static size_t secret_at(const struct endpoint_client *client, const char *text,
			size_t size)
{
	for (size_t at = 0, length; at < client->secrets.size;
	     at += length + 1) {
		length = strlen(client->secrets.data + at);
		if (length <= size &&
		    !memcmp(text, client->secrets.data + at, length))
			return length;
	}
	return 0;
}

static char *summarize(const struct endpoint_client *client, const char *text,
		       size_t size)
{
	struct buf reason = { 0 };

	for (size_t at = 0; at < size && reason.size < MAX_REASON_BYTES;) {
		size_t hidden = secret_at(client, text + at, size - at);

		if (hidden)
			buf_add_text(&reason, "[secret]");
		else if ((unsigned char)text[at] > ' ')
			buf_add_char(&reason, text[at]);
		else if (reason.size && at + 1 < size &&
			 reason.data[reason.size - 1] != ' ')
			buf_add_char(&reason, ' ');
		at += hidden ?: 1;
	}
	return buf_take(&reason);
}

char *endpoint_client_reason(const struct endpoint_client *client,
			     const struct http_call *call)
{
	const struct buf *body = &call->answer.body;
	AUTO_FREE char *words = summarize(client, buf_text(body), body->size);

	if (call->err)
		return summarize(client, call->err->message,
				 strlen(call->err->message));
	return xasprintf("HTTP %d%s%s", call->answer.status, *words ? ": " : "",
			 words);
}

char *endpoint_client_rejection(const struct endpoint_client *client,
				const struct http_answer *answer)
{
	AUTO_FREE char *text = client->form == &forms[ROUTE_OTLP] ?
				       otlp_rejection(&answer->body) :
				       NULL;

	return text ? summarize(client, text, strlen(text)) : NULL;
}
