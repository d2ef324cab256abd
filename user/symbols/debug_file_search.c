// SPDX-License-Identifier: GPL-2.0-or-later
/* What all searches for one binary's files share: a root, rights and warnings. */
#include "symbols/debug_file_search.h"

#include <stdio.h>

#include "util/file.h"

static bool shares_with_reader(pid_t pid, const char *what)
{
	AUTO_FREE char *theirs = xasprintf("/proc/%d/%s", (int)pid, what);
	AUTO_FREE char *ours = xasprintf("/proc/self/%s", what);
	struct stat their_status, our_status;

	return !stat(theirs, &their_status) && !stat(ours, &our_status) &&
	       file_is_same(&their_status, &our_status);
}

void debug_file_search_init(struct debug_file_search *search,
			    const struct symbols_options *opts,
			    const struct process_user *user,
			    struct elf_file *binary)
{
	*search = (struct debug_file_search){ .opts = opts,
					      .root = opts->sysroot };
	if (binary)
		search->program = elf_file_info(binary)->path;
	if (binary && user && user->pid) {
		snprintf(search->process_root, sizeof(search->process_root),
			 "/proc/%d/root", (int)user->pid);
		search->root = search->process_root;
		link_rights_init(&search->rights, user, binary);
		if (search->rights.is_on_host &&
		    shares_with_reader(user->pid, "ns/mnt") &&
		    shares_with_reader(user->pid, "root"))
			search->root = NULL;
	}
}

void debug_file_warn(const struct debug_file_search *search, struct error *err)
{
	if (err && search->opts->warn)
		search->opts->warn(err, search->opts->context);
	else
		error_free(err);
}
