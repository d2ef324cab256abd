// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the words of snapshot-on. */
#include "service/config/trigger_settings.h"

#include <strings.h>

#include "util/clock.h"
#include "util/options.h"
#include "util/text.h"

const char *const trigger_names[NR_TRIGGERS] = {
	[TRIGGER_CRASH] = "crash", [TRIGGER_OOM] = "oom",
	[TRIGGER_CPU] = "cpu",	   [TRIGGER_MEMORY] = "memory",
	[TRIGGER_STUCK] = "stuck",
};

/* A trigger takes only the parts that are not zero here. */
static const struct trigger_setting defaults[NR_TRIGGERS] = {
	[TRIGGER_CRASH] = { true },
	[TRIGGER_OOM] = { true },
	[TRIGGER_CPU] = { true, 90, 30 * NS_PER_SECOND },
	[TRIGGER_MEMORY] = { true, 90, 10 * NS_PER_SECOND },
	[TRIGGER_STUCK] = { true, 0, 60 * NS_PER_SECOND },
};

static struct error *parse_limits(const char *name, char *rest,
				  struct trigger_setting *setting)
{
	if (rest && setting->percent) {
		char *text = strsep(&rest, ":");
		uint64_t percent;

		if (text_ends_with(text, "%"))
			text[strlen(text) - 1] = '\0';
		TRY(error_context(parse_number("PERCENT", text, 1, 99,
					       &percent),
				  "%s:PERCENT:TIME", name));
		setting->percent = (uint32_t)percent;
	}
	if (!rest)
		return NULL;
	if (!setting->duration_ns)
		return error_usage("%s takes no limit", name);
	TRY(parse_duration(name, rest, &setting->duration_ns));
	if (setting->duration_ns < NS_PER_SECOND)
		return error_usage("%s takes a time of 1s or more", name);
	return NULL;
}

struct error *trigger_settings_parse(char *word,
				     struct trigger_setting all[NR_TRIGGERS])
{
	const char *name = strsep(&word, ":");

	if (!word && !strcasecmp(name, "none")) {
		memset(all, 0, NR_TRIGGERS * sizeof(*all));
		return NULL;
	}
	for (int i = 0; i < NR_TRIGGERS; i++) {
		if (strcasecmp(name, trigger_names[i]) != 0)
			continue;
		all[i] = defaults[i];
		return parse_limits(trigger_names[i], word, &all[i]);
	}
	return error_usage(
		"unknown trigger '%s': use crash, oom, cpu:PERCENT:TIME, memory:PERCENT:TIME, stuck:TIME or none",
		name);
}
