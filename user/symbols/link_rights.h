/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whose rights apply to the files that a running binary leads to. */
#ifndef EHPROF_SYMBOLS_LINK_RIGHTS_H
#define EHPROF_SYMBOLS_LINK_RIGHTS_H

#include "elf/elf_file.h"
#include "util/open_in_root.h"

/* All zero stands for the reader's own rights. */
struct link_rights {
	struct process_user runner;
	uid_t owner; /* of the binary */
	bool is_on_host; /* the binary lies at its path in the reader's root */
};

void link_rights_init(struct link_rights *rights,
		      const struct process_user *runner,
		      struct elf_file *binary);

/*
 * As open_in_root(), if both the user who ran the binary and the user who owns
 * it, and so chose its links, could read the file. @root is the process's root,
 * or NULL for the reader's.
 */
int link_rights_open(const struct link_rights *rights, const char *root,
		     const char *path, struct stat *status,
		     struct buf *resolved);

#endif
