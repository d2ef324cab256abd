// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns -a, -p, --process, --cgroup and --children into a recorder's targets. */
#include "cmd/target_options.h"

#include <limits.h>

/* pidof separates pids by spaces, and pgrep by lines. */
#define SEPARATORS ", \t\n"

struct error *target_options_add_pids(const struct assignment *to)
{
	struct target_options *opts = to->field;
	const char *at = to->value + strspn(to->value, SEPARATORS);

	do {
		AUTO_FREE char *word = xstrndup(at, strcspn(at, SEPARATORS));
		uint64_t pid;

		TRY(parse_number(to->blame, word, 1, INT_MAX, &pid));
		TRY(targets_add_pid(&opts->targets, (uint32_t)pid));
		at += strlen(word);
		at += strspn(at, SEPARATORS);
	} while (*at);
	return NULL;
}

struct error *target_options_add_name(const struct assignment *to)
{
	struct target_options *opts = to->field;

	return targets_add_name(&opts->targets, to->value);
}

void target_options_free(struct target_options *opts)
{
	targets_free(&opts->targets);
	vec_free(&opts->cgroups);
}

bool target_options_name_any(const struct target_options *opts)
{
	return opts->targets.pids.count || opts->targets.names.count ||
	       opts->cgroups.count;
}

struct error *target_options_apply(struct target_options *opts,
				   struct recorder_options *recorder)
{
	struct targets *targets = &opts->targets;

	if (opts->all && target_options_name_any(opts))
		return error_usage("-a and %s exclude each other: give one",
				   targets->pids.count	? "-p" :
				   targets->names.count ? "--process" :
							  "--cgroup");
	if (targets->with_children && !targets->pids.count &&
	    !targets->names.count)
		return error_usage("--children needs -p or --process");
	recorder->target = EHPROF_TARGET_MACHINE;
	if (!target_options_name_any(opts))
		return NULL;
	vec_for_each(name, &opts->cgroups)
		TRY(targets_add_cgroup(targets, *name));
	TRY(targets_check(targets));
	recorder->targets = targets;
	recorder->target = EHPROF_TARGET_LIST;
	if (targets->pids.count == 1 && !targets->names.count &&
	    !targets->cgroups.count && !targets->with_children) {
		recorder->target = EHPROF_TARGET_PROCESS;
		recorder->pid = (pid_t)targets->pids.items[0];
	}
	return NULL;
}

char *target_options_hint(const struct target_options *opts)
{
	size_t count = targets_count_other_children(&opts->targets);

	return count ? xasprintf(
			       "-p left out %zu child process%s, such as a server's workers: add --children",
			       count, count == 1 ? "" : "es") :
		       NULL;
}
