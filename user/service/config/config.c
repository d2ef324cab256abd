// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers the settings from a file and flags, and checks them as a whole. */
#include "service/config/config.h"

#include "service/config/config_file.h"
#include "service/config/config_keys.h"
#include "service/server/http_server.h"
#include "util/log.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/thread.h"

#define MAX_WARNINGS 20
#define WARNING_PERIOD_NS (3600 * NS_PER_SECOND)

/* Guards @current and every count of references. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct settings *current;

/* Users choose the files that warnings are about, so the rate is capped. */
static void log_symbols_warning(struct error *warning, void *context)
{
	static struct map logged; /* hashes of the messages of this period */
	static uint64_t period_end_ns;
	static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;
	LOCKED(&own_lock);
	uint64_t hash =
		hash_bytes(warning->message, strlen(warning->message), 0);

	if (clock_monotonic_ns() >= period_end_ns) {
		map_free(&logged);
		period_end_ns = clock_monotonic_ns() + WARNING_PERIOD_NS;
	}
	if (logged.count < MAX_WARNINGS && !map_get_number(&logged, hash)) {
		map_put_number(&logged, hash, 1);
		log_warn("cannot read symbols", "error", warning->message);
	}
	error_free(warning);
}

static struct settings *settings_new(void)
{
	struct settings *settings = xcalloc(1, sizeof(*settings));

	settings->references = 1;
	settings->otlp.route = ROUTE_OTLP;
	settings->output_size = 64 << 20;
	settings->capture.rate_hz = 19;
	settings->capture.limits = &recorder_small_limits;
	settings->capture.describe_processes = true;
	settings->capture.symbols.dwarf_max_bytes = 64 << 20;
	settings->capture.symbols.warn = log_symbols_warning;
	settings->interval_ns = 15 * NS_PER_SECOND;
	settings->duty_percent = 100;
	settings->process_labels = 1U << FIELD_EXECUTABLE |
				   1U << FIELD_CONTAINER | 1U << FIELD_UNIT |
				   1U << FIELD_CGROUP;
	settings->timeout_ns = 30 * NS_PER_SECOND;
	/* Pyroscope never takes 2 MiB at once, and keeps 1,000 frames. */
	settings->max_push_size = 1 << 20;
	settings->max_depth = 1000;
	return settings;
}

struct settings *settings_get(struct settings *settings)
{
	LOCKED(&lock);

	settings->references++;
	return settings;
}

static bool was_last(struct settings *settings)
{
	LOCKED(&lock);

	return !--settings->references;
}

void settings_put(struct settings *settings)
{
	if (!settings || !was_last(settings))
		return;
	url_free(&settings->pyroscope.url);
	url_free(&settings->otlp.url);
	vec_free(&settings->pyroscope.headers);
	vec_free(&settings->otlp.headers);
	vec_free(&settings->listen_users);
	vec_free(&settings->events);
	vec_free(&settings->debug_dirs);
	vec_free(&settings->labels);
	vec_free(&settings->rules);
	vec_free(&settings->fixed);
	vec_for_each(text, &settings->owned)
		free(*text);
	vec_free(&settings->owned);
	free(settings);
}

struct settings *settings_current(void)
{
	LOCKED(&lock);

	current->references++;
	return current;
}

void settings_publish(struct settings *settings)
{
	struct settings *old;

	pthread_mutex_lock(&lock);
	old = current;
	current = settings;
	if (settings)
		settings->references++;
	pthread_mutex_unlock(&lock);
	settings_put(old);
}

static struct error *set_from_file(void *settings, const char *name,
				   const char *value)
{
	const struct key *key;

	TRY(key_find(name, &key));
	return key_set(key, settings, key->name, value);
}

static struct error *set_from_flags(const struct settings_source *source,
				    struct settings *settings)
{
	vec_for_each(flag, &source->flags)
		if (!strcmp(flag->key, "event"))
			settings->events.count = 0;
	vec_for_each(flag, &source->flags) {
		AUTO_FREE char *blame = xasprintf("--%s", flag->key);
		const struct key *key;

		TRY(key_find(flag->key, &key));
		TRY(key_set(key, settings, blame, flag->value));
	}
	return NULL;
}

static struct error *check_endpoint(const char *name,
				    const struct endpoint *endpoint)
{
	if (!endpoint->url.authority)
		return NULL;
	if (endpoint->password && !endpoint->user)
		return error_new("%s-password-file needs %s-user", name, name);
	if (endpoint->http.key_file && !endpoint->http.cert_file)
		return error_new("%s-key-file needs %s-cert-file", name, name);
	if (!!endpoint->token + !!endpoint->user +
		    !!*endpoint->url.credentials >
	    1)
		return error_new(
			"give only one of %s-token-file, %s-user and a user in the URL",
			name, name);
	return error_context(http_supports(&endpoint->url, &endpoint->http),
			     "%s", name);
}

static struct error *check_whole(const struct settings_source *source,
				 const struct settings *settings)
{
	if (!settings->pyroscope.url.authority &&
	    !settings->otlp.url.authority && !settings->output_dir &&
	    !settings->listen)
		return error_new(
			"profiles have nowhere to go: give --pyroscope, --otlp, --output-dir or --listen, or set one in %s",
			source->file ?: SETTINGS_DEFAULT_FILE);
	TRY(check_endpoint("pyroscope", &settings->pyroscope));
	TRY(check_endpoint("otlp", &settings->otlp));
	if (settings->capture.symbols.dwarf && !WITH_DWARF)
		return error_not_built("dwarf", "DWARF");
	return settings->listen ? listener_check(settings) : NULL;
}

static struct error *gather(const struct settings_source *source,
			    struct settings *settings)
{
	if (source->file)
		TRY(conffile_read(source->file, set_from_file, settings));
	TRY(set_from_flags(source, settings));
	if (!settings->events.count)
		vec_push(&settings->events, event_type_default());
	vec_push(&settings->debug_dirs, NULL);
	settings->capture.symbols.debug_dirs = settings->debug_dirs.items;
	return check_whole(source, settings);
}

struct error *settings_load(const struct settings_source *source,
			    struct settings **out)
{
	CLEANUP(settings_put_at) struct settings *settings = settings_new();
	struct error *err = gather(source, settings);

	if (err)
		err->status = EXIT_USAGE;
	else
		*out = TAKE(settings);
	return err;
}

static char *fixed_values(const struct settings *settings, const char *key)
{
	struct buf values = { 0 };

	vec_for_each(each, &settings->fixed)
		if (!strcmp(each->key, key))
			buf_printf(&values, "%s\n", each->value);
	return buf_take(&values);
}

char *settings_need_restart(const struct settings *running,
			    const struct settings *wanted)
{
	struct buf names = { 0 };

	for (const struct key *key = keys; key->name; key++) {
		AUTO_FREE char *old = fixed_values(running, key->name);
		AUTO_FREE char *new = fixed_values(wanted, key->name);

		if (strcmp(old, new) != 0)
			buf_printf(&names, "%s%s", names.size ? "," : "",
				   key->name);
	}
	return buf_take(&names);
}
