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
#include "util/text.h"

#define MAX_LABEL_BYTES 1024
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

static struct error *blamed(const struct assignment *to, struct error *err)
{
	return error_context(err, "%s", to->blame);
}

static struct error *takes(const struct assignment *to, const char *what)
{
	return error_usage("%s takes %s, not '%s'", to->blame, what, to->value);
}

/* An empty value unsets the key, so that a flag can undo the file. */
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
	struct config *config = to->target;
	char *secret = NULL;

	if (*to->value)
		TRY(blamed(to, config_file_read_secret(to->value, &secret)));
	vec_push(&config->owned, secret);
	*(const char **)to->field = secret;
	return NULL;
}

static struct error *add_header(const struct assignment *to)
{
	size_t length = strspn(to->value, LETTERS DIGITS "-_");

	if (!length || to->value[length] != ':')
		return error_usage("%s takes 'Name: value'", to->blame);
	return options_add_text(to);
}

static struct error *set_url(const struct assignment *to)
{
	url_free(to->field);
	return *to->value ? blamed(to, url_parse(to->value, to->field)) : NULL;
}

static struct error *set_percent(const struct assignment *to)
{
	if (text_ends_with(to->value, "%"))
		to->value[strlen(to->value) - 1] = '\0';
	return options_set_u32(to);
}

static struct error *set_duration(const struct assignment *to)
{
	uint64_t *ns = to->field;

	TRY(options_set_duration(to));
	if (*ns < 10 * NS_PER_MS || *ns > 3600 * NS_PER_SECOND)
		return takes(to, "a time from 10ms to 1h");
	return NULL;
}

/* The index of the value among @words, which end with NULL, or -1. */
static int choice(const struct assignment *to, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (!strcasecmp(to->value, words[i]))
			return i;
	return -1;
}

#define CHOOSE(to, ...) choice(to, (const char *const[]){ __VA_ARGS__, NULL })

static bool is_off(const struct assignment *to)
{
	*(uint64_t *)to->field = 0;
	return CHOOSE(to, "0", "", "off", "none", "no", "false") >= 0;
}

static struct error *set_long_duration(const struct assignment *to)
{
	if (is_off(to))
		return NULL;
	TRY(options_set_duration(to));
	if (*(uint64_t *)to->field > 86400 * NS_PER_SECOND)
		return takes(to, "a time of at most 24h");
	return NULL;
}

static struct error *set_budget(const struct assignment *to)
{
	return is_off(to) ? NULL : options_set_size(to);
}

static struct error *set_switch(const struct assignment *to)
{
	int word =
		CHOOSE(to, "no", "yes", "off", "on", "0", "1", "false", "true");

	*(bool *)to->field = word % 2;
	return word < 0 ? takes(to, "true or false") : NULL;
}

static struct error *set_route(const struct assignment *to)
{
	int route =
		CHOOSE(to, [ROUTE_PUSH] = "push", [ROUTE_INGEST] = "ingest");

	*(enum route *)to->field = (enum route)route;
	return route < 0 ? takes(to, "ingest or push") : NULL;
}

static struct error *set_late(const struct assignment *to)
{
	int action = CHOOSE(to, [LATE_KEEP] = "keep",
			    [LATE_RESTAMP] = "restamp", [LATE_DROP] = "drop");

	*(enum late_action *)to->field = (enum late_action)action;
	return action < 0 ? takes(to, "keep, restamp or drop") : NULL;
}

/* Quotes count as gaps, for a list that is written as "a", "b". */
#define GAPS ", \t\"'"
#define for_each_word(word, text)                                         \
	for (char *rest_, *(word) = strtok_r(text, GAPS, &rest_); (word); \
	     (word) = strtok_r(NULL, GAPS, &rest_))

static struct error *add_events(const struct assignment *to)
{
	struct config *config = to->target;

	for_each_word(name, to->value) {
		const struct event_type *event;
		bool known = false;

		TRY(blamed(to, event_type_find(name, &event)));
		vec_for_each(other, &config->events)
			known |= *other == event;
		if (!known)
			vec_push(&config->events, event);
	}
	if (config->events.count > EHPROF_MAX_CAPTURES)
		return error_usage(
			"%s: at most %d events can be sampled at once",
			to->blame, EHPROF_MAX_CAPTURES);
	return NULL;
}

static struct error *add_users(const struct assignment *to)
{
	struct config *config = to->target;

	for_each_word(name, to->value) {
		uid_t uid;

		TRY(blamed(to, account_find(name, &uid)));
		vec_push(&config->listen_users, uid);
	}
	return NULL;
}

static struct error *add_triggers(const struct assignment *to)
{
	struct config *config = to->target;

	for_each_word(word, to->value) {
		config->has_own_triggers = strcasecmp(word, "none") != 0;
		TRY(blamed(to, trigger_settings_parse(word, config->triggers)));
	}
	return NULL;
}

static struct error *set_cpus(const struct assignment *to)
{
	struct config *config = to->target;
	cpu_set_t *cpus = &config->cpus;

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
	config->capture.cpus = CPU_COUNT(cpus) ? cpus : NULL;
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
	struct label_config *labels = to->field;
	char *equals = strchr(to->value, '=');
	struct sample_label label;

	if (!equals)
		return takes(to, "KEY=VALUE");
	*equals = '\0';
	label.key = config_file_trim(to->value);
	label.value = config_file_unquote(equals + 1);
	TRY(blamed(to, check_label(label.key, label.value)));
	vec_for_each(other, &labels->user_labels) {
		if (!strcmp(other->key, label.key)) {
			*other = label;
			return NULL;
		}
	}
	if (labels->user_labels.count == MAX_USER_LABELS)
		return error_usage("%s: at most %d labels can be set",
				   to->blame, MAX_USER_LABELS);
	vec_push(&labels->user_labels, label);
	return NULL;
}

static struct error *add_rule(const struct assignment *to)
{
	struct label_config *labels = to->field;
	struct rule rule;

	TRY(blamed(to, filter_rules_parse(to->row->variant, to->value, &rule)));
	vec_push(&labels->rules, rule);
	return NULL;
}

#define AT(field) .offset = offsetof(struct config, field)
#define FIXED .needs_restart = true
#define SINGLE .if_repeated = "leave one out"
#define DESTINATION SINGLE, .is_destination = true

const struct option_row config_keys[] = {
#include "service/config/serve_options.def"
	{ ROW_END },
};

struct error *config_keys_find(const char *name, const struct option_row **key)
{
	AUTO_FREE char *typed = xstrdup(name + strspn(name, "-"));
	const char *best = NULL;
	int least = 0;

	for (char *byte = typed; *byte; byte++)
		*byte = (char)(*byte == '_' ? '-' :
					      tolower((unsigned char)*byte));
	for (const struct option_row *each = config_keys; each->kind; each++) {
		AUTO_FREE char *as_file = xasprintf("%s-file", typed);
		int distance;

		if (!each->set)
			continue;
		*key = each;
		if (!strcmp(typed, each->name))
			return NULL;
		distance = strcmp(as_file, each->name) ?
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

struct error *config_keys_set(struct config *config, const char *prefix,
			      const char *name, const char *value)
{
	const struct option_row *key = config_keys;
	AUTO_FREE char *blame = NULL;
	struct assignment to;

	TRY(config_keys_find(name, &key));
	blame = xasprintf("%s%s", prefix, key->name);
	to = (struct assignment){ key, config, (char *)config + key->offset,
				  blame, xstrdup(value) };
	vec_push(&config->owned, to.value);
	for (const char *byte = value; *byte; byte++)
		if (iscntrl((unsigned char)*byte) && *byte != '\t')
			return error_usage("%s holds a control character",
					   blame);
	if (key->needs_restart) {
		char *copy = xstrdup(value);

		vec_push(&config->owned, copy);
		vec_push(&config->fixed, { key->name, copy });
	}
	return key->set(&to);
}
