/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets one thread open files with the rights of a sampled process. */
#ifndef EHPROF_UTIL_FILE_RIGHTS_H
#define EHPROF_UTIL_FILE_RIGHTS_H

#include <stdbool.h>
#include <sys/stat.h>

#include "util/user.h"

struct file_rights;

/* The ids that @pid has now. Returns false if it has exited. */
bool process_user_read(pid_t pid, struct process_user *user);

/*
 * Until file_rights_leave(), the calling thread has the ids of @user and no
 * capabilities. While the process still has those ids, it lends its
 * supplementary groups and, if it is root, its right to read any file. Under a
 * folder @root that is not its root, it has only what everyone has.
 */
struct file_rights *file_rights_enter(const struct process_user *user,
				      int root);
/* Accepts NULL. */
void file_rights_leave(struct file_rights *rights);

/*
 * Whether the walk may go on through the folder, symlink or file @handle, which
 * lies in the folder @parent. This adds what the kernel cannot check: it does
 * not know the groups of a process that is gone, a reader without CAP_SETUID
 * cannot tell it the user, and it does not see a symlink being followed.
 */
bool file_rights_allow(const struct file_rights *rights, int parent, int handle,
		       const struct stat *status);
/* Opens the file behind the O_PATH descriptor @handle, with any rights. */
int file_rights_reopen(int handle, int flags);

#endif
