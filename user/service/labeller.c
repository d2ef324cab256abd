// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives each process of a window its labels, by the settings. */
#include "service/labeller.h"

#include <stdio.h>
#include <unistd.h>

#include "export/batch.h"
#include "service/container.h"
#include "util/text.h"

#define SET(to, ...) snprintf(to, sizeof(to), __VA_ARGS__)

_Static_assert(SETTINGS_MAX_LABELS + NR_FIELDS + 2 <= WINDOW_MAX_LABELS,
	       "every label has room");

void labeller_prepare(struct labeller *labeller,
		      const struct settings *settings)
{
	labeller->settings = settings;
	gethostname(labeller->hostname, sizeof(labeller->hostname) - 1);
}

static void cut_suffix(char *text, const char *suffix)
{
	if (text_ends_with(text, suffix))
		text[strlen(text) - strlen(suffix)] = '\0';
}

static void name_service(struct labeller *self, const struct process *process)
{
	const struct cgroup *cgroup = &self->cgroup;

	if (*cgroup->container_id) {
		AUTO_FREE char *name = container_name(cgroup->container_id);

		SET(self->service, "%s", name);
	} else if (*cgroup->container_name) {
		SET(self->service, "%s", cgroup->container_name);
	} else if (*cgroup->unit) {
		SET(self->service, "%s", cgroup->unit);
		cut_suffix(self->service, ".service");
		cut_suffix(self->service, "@");
	} else {
		SET(self->service, "%.255s",
		    process->kernel_thread ? "kernel" :
					     text_basename(self->executable));
	}
	if (!*self->service)
		SET(self->service, "unknown");
}

static void describe(struct labeller *self, const struct process *process,
		     const char *fields[NR_FIELDS])
{
	/* Kernel threads have a name for each CPU and worker. */
	const char *fallback = process->kernel_thread ? "" : process->comm;

	cgroup_parse(process->kernel_thread ? "" : process->cgroups,
		     &self->cgroup);
	SET(self->executable, "%s",
	    *process->executable ? process->executable : fallback);
	SET(self->pid_text, "%d", (int)process->pid);
	name_service(self, process);
	fields[FIELD_SERVICE] = self->service;
	fields[FIELD_EXECUTABLE] = self->executable;
	fields[FIELD_CONTAINER] = self->cgroup.container_id;
	fields[FIELD_UNIT] = self->cgroup.unit;
	fields[FIELD_CGROUP] = self->cgroup.path;
	fields[FIELD_COMM] = process->comm;
	fields[FIELD_PID] = self->pid_text;
}

/* The user's own label wins, and an empty one removes ours. */
static int add_label(const struct settings *settings,
		     struct window_label *labels, int count, const char *key,
		     const char *value)
{
	vec_for_each(own, &settings->labels)
		if (!strcmp(own->key, key))
			return count;
	labels[count] = (struct window_label){ key, value };
	return count + (*value != '\0');
}

int labeller_label(void *context, const struct process *process,
		   struct window_label labels[WINDOW_MAX_LABELS])
{
	struct labeller *self = context;
	const struct settings *settings = self->settings;
	uint32_t wanted = (settings->process_labels | 1U << FIELD_SERVICE) &
			  ~self->labelled;
	const char *fields[NR_FIELDS];
	int count = 0;

	if ((self->pid && process->pid != self->pid) ||
	    (self->comm && strncmp(process->comm, self->comm,
				   sizeof(process->comm) - 1) != 0))
		return -1;
	describe(self, process, fields);
	fields[FIELD_SERVICE] = rules_apply(settings->rules.items,
					    settings->rules.count, fields);
	if (!fields[FIELD_SERVICE])
		return -1;
	fields[FIELD_EXECUTABLE] = text_basename(self->executable);
	for (int i = 0; i < NR_FIELDS; i++)
		if (wanted >> i & 1)
			count = add_label(settings, labels, count,
					  field_names[i], fields[i]);
	count = add_label(settings, labels, count, LABEL_HOSTNAME,
			  self->hostname);
	vec_for_each(own, &settings->labels)
		if (*own->value)
			labels[count++] = *own;
	if (self->census) {
		SET(self->census_text, "%s %s", self->pid_text, process->comm);
		labels[count++] = (struct window_label){ LABEL_CENSUS,
							 self->census_text };
	}
	return count;
}
