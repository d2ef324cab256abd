// SPDX-License-Identifier: GPL-2.0-or-later
/* The way to one server: its route, credentials and clock. */
#include "service/link.h"

#include "export/otlp.h"
#include "export/pyroscope.h"
#include "service/log.h"
#include "util/clock.h"
#include "util/gzip.h"
#include "util/text.h"

#define MAX_ANSWER_BYTES (256 << 10)
#define MAX_REASON_BYTES 600
#define SECOND_NS ((int64_t)NS_PER_SECOND)
#define TOLERATED_SKEW_NS (300 * SECOND_NS)
#define LATEST_DATE (INT64_MAX / 2 / SECOND_NS)

/*
 * Pyroscope takes or refuses each series apart, and only its answers to OTLP say
 * which. On its own routes, then, a request carries one.
 */
static const struct route_form {
	const char *path, *content_type;
	bool encoded; /* says that it is gzip, which a pprof need not */
	size_t max_series;
	batch_write_fn *write;
} forms[] = {
	[ROUTE_PUSH] = { "/push.v1.PusherService/Push", "application/proto",
			 true, 1, pyroscope_write_push },
	[ROUTE_INGEST] = { "/ingest", "application/octet-stream", false, 1,
			   pyroscope_write_ingest },
	[ROUTE_OTLP] = { "/v1development/profiles", "application/x-protobuf",
			 true, BATCH_MAX_SERIES, otlp_write },
};

struct link {
	const char *name;
	struct settings *settings;
	const struct endpoint *endpoint;
	const struct route_form *form;
	struct http_client *client;
	char *path;
	VEC(char *) headers; /* ends with NULL */
	VEC(char *) secrets;
	int64_t server_boot_ns; /* this machine's boot by its clock, or 0 */
};

static void choose_route(struct link *link)
{
	const char *base = link->endpoint->url.path;
	enum route route = link->endpoint->route;
	size_t length = strlen(base);
	AUTO_FREE char *path = NULL;

	while (length && base[length - 1] == '/')
		length--;
	path = xstrndup(base, length);
	if (route == ROUTE_PUSH &&
	    text_ends_with(path, forms[ROUTE_INGEST].path))
		route = ROUTE_INGEST;
	link->form = &forms[route];
	if (text_ends_with(path, link->form->path))
		link->path = TAKE(path);
	else
		link->path = xasprintf("%s%s", path, link->form->path);
}

/* The secret is what follows the last @separator, or all of @text. */
static void add_secret(struct link *link, const char *text, char separator)
{
	const char *mark = text && separator ? strrchr(text, separator) : NULL;
	const char *secret = mark ? mark + 1 : text;

	if (secret && *secret)
		vec_push(&link->secrets, xstrdup(secret));
}

static void add_credentials(struct link *link)
{
	const struct endpoint *to = link->endpoint;
	AUTO_FREE char *pair =
		to->user ? xasprintf("%s:%s", to->user, to->password ?: "") :
			   xstrdup(to->url.credentials);
	AUTO_FREE char *basic = http_basic_auth(pair);

	if (to->token)
		vec_push(&link->headers,
			 xasprintf("Authorization: Bearer %s", to->token));
	if (to->user)
		vec_push(&link->headers, xasprintf("Authorization: %s", basic));
	add_secret(link, to->token, 0);
	add_secret(link, basic, ' ');
	add_secret(link, strchr(pair, ':') ? strchr(pair, ':') + 1 : pair, 0);
	add_secret(link, to->url.query, 0);
}

static void add_headers(struct link *link)
{
	const struct endpoint *to = link->endpoint;

	vec_push(&link->headers,
		 xasprintf("Content-Type: %s", link->form->content_type));
	if (link->form->encoded)
		vec_push(&link->headers, xstrdup("Content-Encoding: gzip"));
	if (to->tenant)
		vec_push(&link->headers,
			 xasprintf("X-Scope-OrgID: %s", to->tenant));
	add_credentials(link);
	vec_for_each(header, &to->headers) {
		vec_push(&link->headers, xstrdup(*header));
		add_secret(link, strchr(*header, ':') + 1, ' ');
	}
	vec_push(&link->headers, NULL);
}

struct link *link_new(const char *name, struct settings *settings,
		      const struct endpoint *endpoint)
{
	struct link *link = xcalloc(1, sizeof(*link));

	link->name = name;
	link->settings = settings_get(settings);
	link->endpoint = endpoint;
	link->client = http_client_new(&endpoint->http);
	choose_route(link);
	add_headers(link);
	return link;
}

void link_free(struct link *link)
{
	if (!link)
		return;
	vec_for_each(header, &link->headers)
		free(*header);
	vec_for_each(secret, &link->secrets)
		free(*secret);
	vec_free(&link->headers);
	vec_free(&link->secrets);
	free(link->path);
	http_client_free(link->client);
	settings_put(link->settings);
	free(link);
}

bool link_uses(const struct link *link, const struct settings *settings)
{
	return link && link->settings == settings;
}

size_t link_max_series(const struct link *link)
{
	return link->form->max_series;
}

struct error *link_write(const struct link *link, const struct batch *batch,
			 struct buf *body, struct buf *query)
{
	return link->form->write(batch, body, query);
}

static int64_t local_boot_time_ns(void)
{
	return (int64_t)(clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME));
}

int64_t link_boot_time_ns(const struct link *link)
{
	int64_t local_ns = local_boot_time_ns();

	if (link->server_boot_ns &&
	    llabs(link->server_boot_ns - local_ns) > TOLERATED_SKEW_NS)
		return link->server_boot_ns;
	return local_ns;
}

static void learn_time(struct link *link, int64_t date)
{
	int64_t boot_ns, skew_ns;

	if (!date || date > LATEST_DATE)
		return;
	boot_ns = date * SECOND_NS - (int64_t)clock_read_ns(CLOCK_BOOTTIME);
	/* The header counts whole seconds, and times should not wander. */
	if (llabs(boot_ns - link->server_boot_ns) < 10 * SECOND_NS)
		return;
	link->server_boot_ns = boot_ns;
	skew_ns = local_boot_time_ns() - boot_ns;
	if (llabs(skew_ns) > TOLERATED_SKEW_NS)
		log_warn("the clocks disagree: going by the server's",
			 "destination", link->name, "seconds_ahead",
			 LOG_NUMBER(skew_ns / SECOND_NS));
}

struct error *link_prepare(const struct link *link, struct post *post,
			   struct http_call *call)
{
	const char *own = link->endpoint->url.query;

	if (*own)
		buf_printf(&post->query, "%s%s", post->query.size ? "&" : "",
			   own);
	post->url = link->endpoint->url;
	post->url.path = link->path;
	post->url.query = (char *)buf_text(&post->query);
	call->request = (struct http_request){
		.url = &post->url,
		.headers = (const char *const *)link->headers.items,
		.body = &post->packed,
		.timeout_ns = link->settings->timeout_ns,
		.max_answer = MAX_ANSWER_BYTES,
	};
	return gzip_compress(buf_text(&post->body), post->body.size,
			     &post->packed);
}

void link_send(struct link *link, struct http_call *calls, size_t count,
	       http_done_fn *done, void *context)
{
	const char *proxy = link->endpoint->http.proxy;

	http_send_all(link->client, calls, count, done, context);
	for (struct http_call *call = calls; call < calls + count; call++) {
		learn_time(link, call->answer.date);
		/* libcurl may quote a proxy's URL, password and all. */
		if (call->err && proxy && strchr(proxy, '@') &&
		    strstr(call->err->message, proxy)) {
			error_free(call->err);
			call->err = error_new("%s-proxy is not a usable URL",
					      link->name);
		}
	}
}

void link_clear(struct post *post, struct http_call *call)
{
	buf_free(&post->body);
	buf_free(&post->query);
	buf_free(&post->packed);
	http_answer_free(&call->answer);
	error_free(call->err);
	memset(post, 0, sizeof(*post));
	memset(call, 0, sizeof(*call));
}

static bool says(const struct http_answer *answer, const char *words)
{
	return memmem(buf_text(&answer->body), answer->body.size, words,
		      strlen(words));
}

enum verdict link_verdict(const struct http_answer *answer)
{
	/* These would meet any profile, so dropping one would mend nothing. */
	static const int not_the_profile[] = { 401, 402, 403, 404, 405,
					       407, 408, 415, 421, 425 };
	const char *body = buf_text(&answer->body);
	int status = answer->status;

	/* A page is a captive portal's, or that of a wrong URL. */
	if (status / 100 == 2)
		return body[strspn(body, " \r\n")] == '<' &&
				       says(answer, "html") ?
			       VERDICT_LATER :
			       VERDICT_ACCEPTED;
	if (says(answer, "outside of ingestion window"))
		return VERDICT_WRONG_TIME;
	if (status == 413 || says(answer, "exceeds the size limit") ||
	    says(answer, "exceeds the samples count limit") ||
	    says(answer, "size exceeds") || says(answer, "body too large"))
		return VERDICT_TOO_LARGE;
	if (status == 429)
		return VERDICT_THROTTLED;
	if (status == 500)
		return VERDICT_SUSPECT;
	for (size_t i = 0; i < ARRAY_SIZE(not_the_profile); i++)
		if (status == not_the_profile[i])
			return VERDICT_LATER;
	return status / 100 == 4 ? VERDICT_REFUSED : VERDICT_LATER;
}

/* An answer that names none stands for the whole request. */
uint64_t link_failed_series(const struct http_answer *answer, size_t count)
{
	static const char mark[] = "push series with index ";
	uint64_t failed = 0;

	for (const char *at = buf_text(&answer->body);
	     (at = strstr(at, mark));) {
		unsigned long index;

		at += strlen(mark);
		index = strtoul(at, NULL, 10);
		if (index >= count)
			return UINT64_MAX;
		failed |= 1ULL << index;
	}
	return failed && !answer->cut ? failed : UINT64_MAX;
}

static size_t secret_at(const struct link *link, const char *text, size_t size)
{
	vec_for_each(secret, &link->secrets) {
		size_t length = strlen(*secret);

		if (length <= size && !memcmp(text, *secret, length))
			return length;
	}
	return 0;
}

char *link_reason(const struct link *link, const char *text, size_t size)
{
	struct buf reason = { 0 };

	for (size_t at = 0; at < size && reason.size < MAX_REASON_BYTES;) {
		size_t hidden = secret_at(link, text + at, size - at);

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

char *link_rejection(const struct link *link, const struct http_answer *answer)
{
	AUTO_FREE char *text = link->form == &forms[ROUTE_OTLP] ?
				       otlp_rejection(&answer->body) :
				       NULL;

	return text ? link_reason(link, text, strlen(text)) : NULL;
}
