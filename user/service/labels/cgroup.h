/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a process's container and systemd unit from its control groups. */
#ifndef EHPROF_SERVICE_LABELS_CGROUP_H
#define EHPROF_SERVICE_LABELS_CGROUP_H

#define CONTAINER_ID_DIGITS 64

/* Each is empty if there is none. */
struct cgroup {
	/* Without the parts that are made anew for each login or connection. */
	char path[512];
	char unit[256]; /* "name.service", or "name@.service" */
	char container_id[CONTAINER_ID_DIGITS + 1];
	char container_name[256]; /* where the path itself holds it */
};

/* @text is /proc/PID/cgroup, for version 1, version 2 or both. */
void cgroup_parse(const char *text, struct cgroup *out);

#endif
