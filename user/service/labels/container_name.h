/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds containers' names in their runtimes' files, and asks no daemon. */
#ifndef EHPROF_SERVICE_LABELS_CONTAINER_NAME_H
#define EHPROF_SERVICE_LABELS_CONTAINER_NAME_H

/* The name, else the short form of @id. The caller frees it. Any thread. */
char *container_name(const char *id);
/* Without the cache, and with the files under @root. NULL if unknown. */
char *container_name_look_up(const char *root, const char *id);

#endif
