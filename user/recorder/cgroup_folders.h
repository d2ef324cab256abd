/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A control group as a target, by its folder in the cgroup file system. */
#ifndef EHPROF_RECORDER_CGROUP_FOLDERS_H
#define EHPROF_RECORDER_CGROUP_FOLDERS_H

#include "backend/backend.h"
#include "runtimes/procfs.h"

/* @name is a folder, a path as /proc/PID/cgroup has it, or a unit's name. */
struct error *cgroup_folder_find(const char *name, char **folder);
/* Adds the numbers by which @backend knows the tasks in @folder and below it. */
void cgroup_folder_list(const char *folder, struct backend *backend,
			id_list *numbers);

#endif
