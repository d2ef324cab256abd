/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives each process of an interval its labels, by the settings. */
#ifndef EHPROF_SERVICE_LABELS_PROCESS_LABELS_H
#define EHPROF_SERVICE_LABELS_PROCESS_LABELS_H

#include <limits.h>

#include "recorder/recorder.h"
#include "service/labels/cgroup.h"
#include "service/labels/filter_rules.h"

#define MAX_USER_LABELS 16

struct label_config {
	VEC(struct sample_label) user_labels;
	uint32_t fields; /* a bit for each enum field that becomes a label */
	VEC(struct rule) rules;
};

struct labeller {
	const struct label_config *config; /* the owner may swap it */
	pid_t pid; /* the one process to keep, or 0 */
	const char *comm; /* the one name to keep, or NULL */
	uint32_t labelled; /* a bit for each field that the interval labels */
	/* Puts HIDDEN_KEY_PREFIX before each key that a thread's own label also has. */
	bool hides_thread_keys;

	/* Private: what the last labels point to. */
	char hostname[HOST_NAME_MAX + 1];
	struct cgroup cgroup;
	char executable[1024], service[256], pid_text[16];
};

#define HIDDEN_KEY_PREFIX "__"

/* To be called before each interval_take(). */
void process_labels_prepare(struct labeller *labeller,
			    const struct label_config *config);
/* The label functions of struct interval_options. */
int process_labels_get(void *context, const struct process *process,
		       struct sample_label labels[MAX_PROCESS_LABELS]);
int process_labels_get_lost(void *context, bool undecided,
			    struct sample_label labels[MAX_PROCESS_LABELS]);

#endif
