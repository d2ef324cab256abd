// SPDX-License-Identifier: GPL-2.0-or-later
/* Each setting's name, and how its value is read. */
#include "service/config/config_keys.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "formats/push_batch.h"
#include "service/config/config_file.h"
#include "util/accounts.h"
#include "util/clock.h"
#include "util/options.h"
#include "util/text.h"

#define MAX_LABEL_BYTES 1024
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

struct assignment {
	const struct key *key;
	struct config *config;
	void *field;
	const char *blame;
	char *value; /* lasts as long as the settings */
};

static struct error *blamed(const struct assignment *to, struct error *err)
{
	return error_context(err, "%s", to->blame);
}

/* An empty value takes back an earlier one. */
static struct error *set_text(const struct assignment *to)
{
	*(const char **)to->field = *to->value ? to->value : NULL;
	return NULL;
}

static struct error *set_file(const struct assignment *to)
{
	if (*to->value && access(to->value, R_OK))
		return blamed(to,
			      error_from_errno("cannot read %s", to->value));
	return set_text(to);
}

static struct error *set_secret(const struct assignment *to)
{
	char *secret = NULL;

	if (*to->value)
		TRY(blamed(to, config_file_read_secret(to->value, &secret)));
	vec_push(&to->config->owned, secret);
	*(const char **)to->field = secret;
	return NULL;
}

static struct error *add_text(const struct assignment *to)
{
	vec_push((text_list *)to->field, to->value);
	return NULL;
}

static struct error *add_header(const struct assignment *to)
{
	size_t length = strspn(to->value, LETTERS DIGITS "-_");

	if (!length || to->value[length] != ':')
		return error_usage("%s takes 'Name: value'", to->blame);
	return add_text(to);
}

static struct error *set_url(const struct assignment *to)
{
	url_free(to->field);
	return *to->value ? blamed(to, url_parse(to->value, to->field)) : NULL;
}

static struct error *set_number(const struct assignment *to)
{
	return parse_number(to->blame, to->value, to->key->least, to->key->most,
			    to->field);
}

static struct error *set_small_number(const struct assignment *to)
{
	uint64_t number;

	TRY(parse_number(to->blame, to->value, to->key->least, to->key->most,
			 &number));
	*(uint32_t *)to->field = (uint32_t)number;
	return NULL;
}

static struct error *set_percent(const struct assignment *to)
{
	if (text_ends_with(to->value, "%"))
		to->value[strlen(to->value) - 1] = '\0';
	return set_small_number(to);
}

static struct error *set_size(const struct assignment *to)
{
	return parse_size(to->blame, to->value, to->key->least, to->key->most,
			  to->field);
}

static struct error *set_duration(const struct assignment *to)
{
	uint64_t *ns = to->field;

	TRY(parse_duration(to->blame, to->value, ns));
	if (*ns < 10 * NS_PER_MS || *ns > 3600 * NS_PER_SECOND)
		return error_usage("%s takes a time from 10ms to 1h, not '%s'",
				   to->blame, to->value);
	return NULL;
}

static struct error *choose(const struct assignment *to, const char *no,
			    const char *yes, bool *chosen)
{
	*chosen = !strcasecmp(to->value, yes);
	if (*chosen || !strcasecmp(to->value, no))
		return NULL;
	return error_usage("%s takes %s or %s, not '%s'", to->blame, yes, no,
			   to->value);
}

static struct error *set_switch(const struct assignment *to)
{
	static const char *const words[] = {
		"no", "yes", "off", "on", "0", "1"
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(to->value, words[i])) {
			*(bool *)to->field = i % 2;
			return NULL;
		}
	}
	return choose(to, "false", "true", to->field);
}

static struct error *set_route(const struct assignment *to)
{
	bool ingest;

	TRY(choose(to, "push", "ingest", &ingest));
	*(enum route *)to->field = ingest ? ROUTE_INGEST : ROUTE_PUSH;
	return NULL;
}

static struct error *set_late(const struct assignment *to)
{
	static const char *const words[] = {
		[LATE_KEEP] = "keep", [LATE_RESTAMP] = "restamp", [LATE_DROP] = "drop"
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(to->value, words[i])) {
			*(enum late_action *)to->field = (enum late_action)i;
			return NULL;
		}
	}
	return error_usage("%s takes keep, restamp or drop, not '%s'",
			   to->blame, to->value);
}

/* Quotes count as gaps, for a list that is written as "a", "b". */
#define GAPS ", \t\"'"
#define for_each_word(word, text)                                         \
	for (char *rest_, *(word) = strtok_r(text, GAPS, &rest_); (word); \
	     (word) = strtok_r(NULL, GAPS, &rest_))

static struct error *add_events(const struct assignment *to)
{
	for_each_word(name, to->value) {
		const struct event_type *event;
		bool known = false;

		TRY(blamed(to, event_type_find(name, &event)));
		vec_for_each(other, &to->config->events)
			known |= *other == event;
		if (!known)
			vec_push(&to->config->events, event);
	}
	if (to->config->events.count > EHPROF_MAX_CAPTURES)
		return error_usage(
			"%s: at most %d events can be sampled at once",
			to->blame, EHPROF_MAX_CAPTURES);
	return NULL;
}

static struct error *add_users(const struct assignment *to)
{
	for_each_word(name, to->value) {
		uid_t uid;

		TRY(blamed(to, account_find(name, &uid)));
		vec_push(&to->config->listen_users, uid);
	}
	return NULL;
}

static struct error *set_cpus(const struct assignment *to)
{
	cpu_set_t *cpus = to->field;

	CPU_ZERO(cpus);
	for_each_word(range, to->value) {
		const char *from = strsep(&range, "-");
		uint64_t first, last;

		TRY(parse_number(to->blame, from, 0, EHPROF_MAX_CPUS - 1,
				 &first));
		TRY(parse_number(to->blame, range ?: from, first,
				 EHPROF_MAX_CPUS - 1, &last));
		for (; first <= last; first++)
			CPU_SET((size_t)first, cpus);
	}
	to->config->capture.cpus = CPU_COUNT(cpus) ? cpus : NULL;
	return NULL;
}

static struct error *set_process_labels(const struct assignment *to)
{
	uint32_t *mask = to->field;

	*mask = 0;
	for_each_word(name, to->value) {
		enum field field;

		TRY(blamed(to, filter_rules_find_field(name, &field)));
		*mask |= 1U << field;
	}
	return NULL;
}

static struct error *check_label(const char *key, const char *value)
{
	if (!strspn(key, LETTERS "_") || text_starts_with(key, "__") ||
	    key[strspn(key, LETTERS DIGITS "_.")] ||
	    strlen(key) > MAX_LABEL_BYTES)
		return error_usage(
			"'%s' is no label name: use letters, digits, '_' and '.', and start with a letter",
			key);
	if (!strcmp(key, LABEL_DELAYED) || !strcmp(key, LABEL_WAIT))
		return error_usage("ehprof sets the label '%s' itself", key);
	if (strlen(value) > MAX_LABEL_BYTES)
		return error_usage("the value of '%s' is over %d bytes", key,
				   MAX_LABEL_BYTES);
	return NULL;
}

static struct error *add_label(const struct assignment *to)
{
	char *equals = strchr(to->value, '=');
	struct sample_label label;

	if (!equals)
		return error_usage("%s takes KEY=VALUE, not '%s'", to->blame,
				   to->value);
	*equals = '\0';
	label.key = config_file_trim(to->value);
	label.value = config_file_unquote(equals + 1);
	TRY(blamed(to, check_label(label.key, label.value)));
	vec_for_each(other, &to->config->labels.user_labels) {
		if (!strcmp(other->key, label.key)) {
			*other = label;
			return NULL;
		}
	}
	if (to->config->labels.user_labels.count == MAX_USER_LABELS)
		return error_usage("%s: at most %d labels can be set",
				   to->blame, MAX_USER_LABELS);
	vec_push(&to->config->labels.user_labels, label);
	return NULL;
}

static struct error *add_rule(const struct assignment *to)
{
	struct rule rule;

	TRY(blamed(to, filter_rules_parse((enum rule_action)to->key->least,
					  to->value, &rule)));
	vec_push(&to->config->labels.rules, rule);
	return NULL;
}

#define AT(field) offsetof(struct config, field)
#define RANGE(from, to) .least = (from), .most = (to)
#define FIXED .fixed = true
#define SWITCH FIXED, .is_switch = true

/* clang-format off */
#define ENDPOINT_KEYS(name, at) \
	{ name, set_url, (at) + offsetof(struct endpoint, url) }, \
	{ name "-user", set_text, (at) + offsetof(struct endpoint, user) }, \
	{ name "-password-file", set_secret, (at) + offsetof(struct endpoint, password) }, \
	{ name "-token-file", set_secret, (at) + offsetof(struct endpoint, token) }, \
	{ name "-tenant", set_text, (at) + offsetof(struct endpoint, tenant) }, \
	{ name "-header", add_header, (at) + offsetof(struct endpoint, headers) }, \
	{ name "-ca-file", set_file, (at) + offsetof(struct endpoint, http.ca_file) }, \
	{ name "-cert-file", set_file, (at) + offsetof(struct endpoint, http.cert_file) }, \
	{ name "-key-file", set_file, (at) + offsetof(struct endpoint, http.key_file) }, \
	{ name "-proxy", set_text, (at) + offsetof(struct endpoint, http.proxy) }

const struct key keys[] = {
	ENDPOINT_KEYS("pyroscope", AT(pyroscope)),
	{ "pyroscope-route", set_route, AT(pyroscope.route) },
	ENDPOINT_KEYS("otlp", AT(otlp)),
	{ "output-dir", set_text, AT(output_dir), FIXED },
	{ "output-size", set_size, AT(output_size), RANGE(16 << 10, 4ULL << 30) },
	{ "listen", set_text, AT(listen), FIXED },
	{ "listen-token-file", set_secret, AT(listen_token) },
	{ "listen-user", add_users },

	{ "event", add_events, 0, FIXED, .letter = 'e' },
	{ "frequency", set_small_number, AT(capture.rate_hz), FIXED, .letter = 'F', RANGE(1, EHPROF_MAX_RATE_HZ) },
	{ "interval", set_duration, AT(interval_ns) },
	{ "duty-cycle", set_percent, AT(duty_percent), RANGE(1, 100) },
	{ "cpus", set_cpus, AT(cpus), FIXED },
	{ "kernel-memory", set_size, AT(capture.kernel_memory), FIXED, RANGE(1 << 20, EHPROF_MAX_MEMORY) },
	{ "max-overhead", set_percent, AT(capture.max_overhead_percent), FIXED, RANGE(1, EHPROF_MAX_OVERHEAD_PERCENT) },
	{ "no-symbols", set_switch, AT(capture.no_symbols), SWITCH },
	{ "no-derive", set_switch, AT(capture.no_derive), SWITCH },
	{ "dwarf", set_switch, AT(capture.symbols.dwarf), SWITCH },
	{ "dwarf-memory", set_size, AT(capture.symbols.dwarf_max_bytes), FIXED, RANGE(1 << 20, 64ULL << 30) },
	{ "debug-dir", add_text, AT(debug_dirs), FIXED },

	{ "label", add_label },
	{ "process-labels", set_process_labels, AT(labels.fields) },
	{ "include", add_rule, .least = RULE_INCLUDE },
	{ "exclude", add_rule, .least = RULE_EXCLUDE },
	{ "rename", add_rule, .least = RULE_RENAME },

	{ "spool", set_text, AT(spool), FIXED },
	{ "spool-size", set_size, AT(spool_size), RANGE(16 << 10, 4ULL << 30) },
	{ "timeout", set_duration, AT(timeout_ns) },
	{ "max-push-size", set_size, AT(max_push_size), RANGE(4 << 10, 16 << 20) },
	{ "max-depth", set_number, AT(max_depth), RANGE(2, 10000) },
	{ "late-profiles", set_late, AT(late_action) },
	{ NULL },
};
/* clang-format on */

struct error *config_keys_find(const char *name, const struct key **key)
{
	AUTO_FREE char *typed = xstrdup(name + strspn(name, "-"));
	const char *best = NULL;
	int least = 0;

	for (char *byte = typed; *byte; byte++)
		*byte = (char)(*byte == '_' ? '-' :
					      tolower((unsigned char)*byte));
	for (*key = keys; (*key)->name; ++*key)
		if (!strcmp(typed, (*key)->name))
			return NULL;
	for (const struct key *each = keys; each->name; each++) {
		AUTO_FREE char *as_file = xasprintf("%s-file", typed);
		int distance = strcmp(as_file, each->name) ?
				       text_typo_distance(typed, each->name) :
				       0;

		if (distance >= 0 && (!best || distance < least)) {
			best = each->name;
			least = distance;
		}
	}
	if (best)
		return error_usage("unknown key '%s': did you mean '%s'?", name,
				   best);
	/* A stray line may be a secret, and so is not quoted at length. */
	return error_usage("unknown key '%.20s': see 'ehprof serve --help'",
			   name);
}

struct error *config_keys_set(const struct key *key, struct config *config,
			      const char *blame, const char *value)
{
	struct assignment to = { key, config, (char *)config + key->offset,
				 blame, xstrdup(value) };

	vec_push(&config->owned, to.value);
	for (const char *byte = value; *byte; byte++)
		if (iscntrl((unsigned char)*byte) && *byte != '\t')
			return error_usage("%s holds a control character",
					   blame);
	if (key->fixed) {
		char *copy = xstrdup(value);

		vec_push(&config->owned, copy);
		vec_push(&config->fixed, { key->name, copy });
	}
	return key->set(&to);
}
