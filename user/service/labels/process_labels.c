// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives each process of an interval its labels, by the settings. */
#include "service/labels/process_labels.h"

#include <unistd.h>

#include "formats/push_batch.h"
#include "profile/thread_labels.h"
#include "service/labels/container_name.h"
#include "util/text.h"

#define SET(to, text) text_copy(to, sizeof(to), text, SIZE_MAX)

_Static_assert(MAX_USER_LABELS + NR_FIELDS + 1 <= MAX_PROCESS_LABELS,
	       "every label has room");

void process_labels_prepare(struct labeller *labeller,
			    const struct label_config *config)
{
	labeller->config = config;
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

		SET(self->service, name);
	} else if (*cgroup->container_name) {
		SET(self->service, cgroup->container_name);
	} else if (*cgroup->unit) {
		SET(self->service, cgroup->unit);
		cut_suffix(self->service, ".service");
		cut_suffix(self->service, "@");
	} else {
		SET(self->service, process->kernel_thread ?
					   "kernel" :
					   text_basename(self->executable));
	}
	if (!*self->service)
		SET(self->service, "unknown");
}

static const char *pid_text(struct labeller *self, pid_t pid)
{
	char *digit = self->pid_text + sizeof(self->pid_text) - 1;
	unsigned int rest = (unsigned int)pid;

	*digit = '\0';
	do
		*--digit = (char)('0' + rest % 10);
	while (rest /= 10);
	return digit;
}

static void describe(struct labeller *self, const struct process *process,
		     const char *fields[NR_FIELDS])
{
	/* Kernel threads have a name for each CPU and worker. */
	const char *fallback = process->kernel_thread ? "" : process->comm;

	cgroup_parse(process->kernel_thread ? "" : process->cgroups,
		     &self->cgroup);
	SET(self->executable,
	    *process->executable ? process->executable : fallback);
	name_service(self, process);
	fields[FIELD_SERVICE] = self->service;
	fields[FIELD_EXECUTABLE] = self->executable;
	fields[FIELD_CONTAINER] = self->cgroup.container_id;
	fields[FIELD_UNIT] = self->cgroup.unit;
	fields[FIELD_CGROUP] = self->cgroup.path;
	fields[FIELD_COMM] = process->comm;
	fields[FIELD_PID] = pid_text(self, process->pid);
}

/* A bit for each field whose true value can no longer be known. */
static uint32_t unknown_fields(const struct labeller *self,
			       const struct process *process)
{
	const struct cgroup *cgroup = &self->cgroup;
	bool named_by_cgroup = *cgroup->container_id ||
			       *cgroup->container_name || *cgroup->unit;
	uint32_t unknown = 0;

	if (process->cgroups_unknown)
		unknown |= 1U << FIELD_SERVICE | 1U << FIELD_CONTAINER |
			   1U << FIELD_UNIT | 1U << FIELD_CGROUP;
	if (process->executable_unknown)
		unknown |= 1U << FIELD_EXECUTABLE |
			   (named_by_cgroup ? 0 : 1U << FIELD_SERVICE);
	return unknown;
}

/* The user's own label wins, and an empty one removes ours. */
static int add_label(const struct label_config *config,
		     struct sample_label *labels, int count, const char *key,
		     const char *value)
{
	vec_for_each(own, &config->user_labels)
		if (!strcmp(own->key, key))
			return count;
	labels[count] = (struct sample_label){ key, value };
	return count + (*value != '\0');
}

static const char *hidden_key(const char *key)
{
	static const char *const hidden[] = {
		HIDDEN_KEY_PREFIX LABEL_PID,
		HIDDEN_KEY_PREFIX LABEL_TID,
		HIDDEN_KEY_PREFIX LABEL_PROCESS,
		HIDDEN_KEY_PREFIX LABEL_COMM,
	};

	for (size_t i = 0; is_thread_label(key) && i < ARRAY_SIZE(hidden); i++)
		if (!strcmp(key, hidden[i] + strlen(HIDDEN_KEY_PREFIX)))
			return hidden[i];
	return key;
}

static int add_machine_labels(const struct labeller *self,
			      struct sample_label *labels, int count)
{
	count = add_label(self->config, labels, count, LABEL_HOSTNAME,
			  self->hostname);
	vec_for_each(own, &self->config->user_labels)
		if (*own->value)
			labels[count++] = *own;
	for (int i = 0; self->hides_thread_keys && i < count; i++)
		labels[i].key = hidden_key(labels[i].key);
	return count;
}

int process_labels_get(void *context, const struct process *process,
		       struct sample_label labels[MAX_PROCESS_LABELS])
{
	struct labeller *self = context;
	const struct label_config *config = self->config;
	uint32_t wanted = (config->fields | 1U << FIELD_SERVICE) &
			  ~self->labelled;
	const char *fields[NR_FIELDS];
	enum rule_outcome outcome;
	int count = 0;

	if ((self->pid && process->pid != self->pid) ||
	    (self->comm && strncmp(process->comm, self->comm,
				   sizeof(process->comm) - 1) != 0))
		return LABELS_EXCLUDE;
	describe(self, process, fields);
	outcome = filter_rules_apply(config->rules.items, config->rules.count,
				     fields, unknown_fields(self, process),
				     &fields[FIELD_SERVICE]);
	if (outcome != RULES_KEEP)
		return outcome == RULES_EXCLUDE ? LABELS_EXCLUDE :
						  LABELS_UNDECIDED;
	fields[FIELD_EXECUTABLE] = text_basename(self->executable);
	for (int i = 0; i < NR_FIELDS; i++)
		if (wanted >> i & 1)
			count = add_label(config, labels, count, field_names[i],
					  fields[i]);
	return add_machine_labels(self, labels, count);
}

int process_labels_get_lost(void *context, bool undecided,
			    struct sample_label labels[MAX_PROCESS_LABELS])
{
	const struct labeller *self = context;
	const struct label_config *config = self->config;

	/* Nearly all of it is then of processes that nobody asked for. */
	if (undecided && filter_rules_are_selective(config->rules.items,
						    config->rules.count))
		return LABELS_EXCLUDE;
	return add_machine_labels(self, labels,
				  add_label(config, labels, 0, LABEL_SERVICE,
					    LOST_PROCESS_NAME));
}
