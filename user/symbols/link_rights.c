// SPDX-License-Identifier: GPL-2.0-or-later
/* Whose rights apply to the files that a running binary leads to. */
#include "symbols/debug_file_search.h"

#include "util/file.h"
#include "util/file_rights.h"

void link_rights_init(struct link_rights *rights,
		      const struct process_user *runner,
		      struct elf_file *binary)
{
	struct stat opened, named;

	*rights = (struct link_rights){ .runner = *runner,
					.owner = PROCESS_USER_ANYONE.uid };
	if (fstat(elf_file_fd(binary), &opened))
		return;
	rights->owner = opened.st_uid;
	rights->is_on_host = !stat(elf_file_info(binary)->path, &named) &&
			     file_is_same(&opened, &named);
}

static bool owner_can_read(const struct link_rights *rights, const char *root,
			   const char *path, const struct stat *found)
{
	struct process_user owner = PROCESS_USER_ANYONE;
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (rights->owner == 0 || rights->owner == rights->runner.uid ||
	    rights->owner == found->st_uid)
		return true;
	owner.uid = rights->owner;
	fd = open_in_root_as(&owner, root, path, &status, &resolved);
	return fd >= 0 && file_is_same(&status, found);
}

/*
 * Nothing says which capabilities root had in a process that is gone. It ran a
 * file of this owner's, so it is given that owner's other files, and no more.
 */
static int open_for_exited_root(const struct link_rights *rights,
				const char *path, struct stat *status,
				struct buf *resolved)
{
	struct process_user now;
	AUTO_CLOSE int fd = -1;

	if (rights->runner.uid != 0 ||
	    (process_user_read(rights->runner.pid, &now) && now.uid == 0))
		return -1;
	fd = open_in_root("/", path, status, resolved);
	return fd >= 0 && status->st_uid == rights->owner ? take_fd(&fd) : -1;
}

int link_rights_open(const struct link_rights *rights, const char *root,
		     const char *path, struct stat *status,
		     struct buf *resolved)
{
	const char *top = root ? root : "/";
	size_t length = resolved->size;
	AUTO_CLOSE int fd = -1;

	if (!rights->runner.pid)
		return open_in_root(top, path, status, resolved);
	/* A container's ids mean nothing outside it. */
	if (!root && !rights->is_on_host)
		return open_in_root_as(&PROCESS_USER_ANYONE, top, path, status,
				       resolved);
	fd = open_in_root_as(&rights->runner, top, path, status, resolved);
	if (fd >= 0)
		return owner_can_read(rights, top, path, status) ?
			       take_fd(&fd) :
			       -1;
	buf_truncate(resolved, length);
	return root ? -1 : open_for_exited_root(rights, path, status, resolved);
}
