// SPDX-License-Identifier: GPL-2.0-or-later
/* Gathers the settings from a file and flags, and checks them together. */
#include "service/config/config.h"

#include "net/listen_address.h"
#include "service/config/config_file.h"
#include "service/config/config_keys.h"
#include "util/log.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/thread.h"

#define MAX_WARNINGS 20
#define WARNING_PERIOD_NS (3600 * NS_PER_SECOND)

/* Keeps @current from being freed while a thread takes a reference. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct config *current;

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

static struct config *config_new(void)
{
	struct config *config = xcalloc(1, sizeof(*config));

	config->references = 1;
	config->otlp.route = ROUTE_OTLP;
	config->output_size = 64 << 20;
	config->capture.rate_hz = SERVICE_RATE_HZ;
	config->capture.limits = &recorder_small_limits;
	config->capture.describe_processes = true;
	config->capture.symbols.dwarf_max_bytes = 64 << 20;
	config->capture.symbols.warn = log_symbols_warning;
	config->interval_ns = 15 * NS_PER_SECOND;
	config->duty_percent = 100;
	config->labels.fields = 1U << FIELD_EXECUTABLE | 1U << FIELD_CONTAINER |
				1U << FIELD_UNIT | 1U << FIELD_CGROUP;
	config->history_ns = 600 * NS_PER_SECOND;
	config->triggers[TRIGGER_CRASH].is_on = true;
	config->triggers[TRIGGER_OOM].is_on = true;
	config->snapshot_gap_ns = 300 * NS_PER_SECOND;
	config->timeout_ns = 30 * NS_PER_SECOND;
	/* Pyroscope never takes 2 MiB at once, and keeps 1,000 frames. */
	config->max_push_size = 1 << 20;
	config->max_depth = 1000;
	return config;
}

struct config *config_get(struct config *config)
{
	__atomic_add_fetch(&config->references, 1, __ATOMIC_RELAXED);
	return config;
}

void config_put(struct config *config)
{
	if (!config ||
	    __atomic_sub_fetch(&config->references, 1, __ATOMIC_ACQ_REL))
		return;
	url_free(&config->pyroscope.url);
	url_free(&config->otlp.url);
	vec_free(&config->pyroscope.headers);
	vec_free(&config->otlp.headers);
	vec_free(&config->listen_users);
	vec_free(&config->events);
	vec_free(&config->debug_dirs);
	vec_free(&config->labels.user_labels);
	vec_free(&config->labels.rules);
	vec_free(&config->fixed);
	vec_for_each(text, &config->owned)
		free(*text);
	vec_free(&config->owned);
	free(config);
}

struct config *config_current(void)
{
	LOCKED(&lock);

	return config_get(current);
}

void config_publish(struct config *config)
{
	LOCKED(&lock);
	struct config *old = current;

	current = config ? config_get(config) : NULL;
	config_put(old);
}

static struct error *set_from_file(void *config, const char *name,
				   const char *value)
{
	return config_keys_set(config, "", name, value);
}

static struct error *set_from_flags(const struct config_source *source,
				    struct config *config)
{
	vec_for_each(flag, &source->flags)
		if (!strcmp(flag->key, "event"))
			config->events.count = 0;
	vec_for_each(flag, &source->flags)
		TRY(config_keys_set(config, "--", flag->key, flag->value));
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

static struct error *check_listen(const struct config *config)
{
	struct socket_address address;

	if (!WITH_HTTPD)
		return error_not_built("listen", "HTTPD");
	TRY(error_context(listen_address_parse(config->listen, &address),
			  "listen"));
	if (address.loopback || config->listen_token)
		return NULL;
	return error_new(
		"listening on %s shows every process's stacks to the network: set listen-token-file, or give a bare port for loopback",
		config->listen);
}

static struct error *check_labels(const struct config *config)
{
	vec_for_each(event, &config->events)
		vec_for_each(label, &config->labels.user_labels)
			if ((*event)->has_states &&
			    !strcmp(label->key, LABEL_STATE))
				return error_new(
					"the event %s has a label '" LABEL_STATE
					"' of its own: give yours another name",
					(*event)->name);
	return NULL;
}

static struct error *check_together(const struct config_source *source,
				    const struct config *config)
{
	if (!config->pyroscope.url.authority && !config->otlp.url.authority &&
	    !config->output_dir && !config->listen && !config->history_ns)
		return error_new(
			"with no history, profiles have nowhere to go: give --pyroscope, --otlp, --output-dir or --listen, or set one in %s",
			source->file ?: CONFIG_DEFAULT_FILE);
	TRY(check_labels(config));
	TRY(check_endpoint("pyroscope", &config->pyroscope));
	TRY(check_endpoint("otlp", &config->otlp));
	if (config->capture.symbols.dwarf && !WITH_DWARF)
		return error_not_built("dwarf", "DWARF");
	return config->listen ? check_listen(config) : NULL;
}

/* The default triggers give way to settings that leave them nothing to do. */
static struct error *settle_triggers(struct config *config)
{
	const char *folder = config->snapshot_dir, *lack = NULL;

	if (folder && config->output_dir && !strcmp(folder, config->output_dir))
		return error_new("snapshot-dir must not be output-dir");
	if (!folder && config->spool && !strcmp(config->spool, "memory"))
		lack = "a snapshot-dir, as the spool is in memory";
	if (!config->history_ns)
		lack = "a history above 0";
	if (lack && config->has_own_triggers)
		return error_new("snapshot-on needs %s", lack);
	if (lack)
		memset(config->triggers, 0, sizeof(config->triggers));
	return NULL;
}

static struct error *gather(const struct config_source *source,
			    struct config *config)
{
	if (source->file)
		TRY(config_file_read(source->file, set_from_file, config));
	TRY(set_from_flags(source, config));
	if (!config->events.count)
		vec_push(&config->events, event_type_default());
	vec_push(&config->debug_dirs, NULL);
	config->capture.symbols.debug_dirs = config->debug_dirs.items;
	TRY(settle_triggers(config));
	return check_together(source, config);
}

struct error *config_load(const struct config_source *source,
			  struct config **out)
{
	CLEANUP(config_put_at) struct config *config = config_new();
	struct error *err = gather(source, config);

	if (err)
		err->status = EXIT_USAGE;
	else
		*out = TAKE(config);
	return err;
}

static char *fixed_values(const struct config *config,
			  const struct option_row *key)
{
	struct buf values = { 0 };

	vec_for_each(each, &config->fixed)
		if (key->needs_restart && !strcmp(each->key, key->name))
			buf_printf(&values, "%s\n", each->value);
	return buf_take(&values);
}

char *config_need_restart(const struct config *running,
			  const struct config *wanted)
{
	struct buf names = { 0 };

	for (const struct option_row *key = config_keys; key->kind; key++) {
		AUTO_FREE char *old = fixed_values(running, key);
		AUTO_FREE char *new = fixed_values(wanted, key);

		if (strcmp(old, new) != 0)
			buf_printf(&names, "%s%s", names.size ? "," : "",
				   key->name);
	}
	return buf_take(&names);
}
