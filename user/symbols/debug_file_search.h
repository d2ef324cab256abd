/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the files that describe a binary, and checks that they belong to it. */
#ifndef EHPROF_SYMBOLS_DEBUG_FILE_SEARCH_H
#define EHPROF_SYMBOLS_DEBUG_FILE_SEARCH_H

#include "elf/elf_file.h"
#include "util/open_in_root.h"

struct debug_dir_index;

struct symbols_options {
	/* Files, lines and inlined frames, from DEBUGINFOD_URLS too if it is set. */
	bool dwarf;
	uint64_t dwarf_max_bytes; /* for all binaries together; 0 for what is free */
	const char *const *debug_dirs; /* ends with NULL; may be NULL */

	/* The rest is optional. */
	const char *sysroot; /* stands for the root of a pid of 0 */
	struct debug_dir_index *dir_index; /* for one thread only */
	bool shows_progress; /* of a slow download, on standard error */
	/* Takes @warning: a file was refused, or its DWARF could not be used. */
	void (*warn)(struct error *warning, void *context);
	void *context;
};

/* Whose rights apply to a running binary's links. All zero is the reader's own. */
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

struct debug_file_search {
	const struct symbols_options *opts;
	const char *root; /* searched after this machine's own; may be NULL */
	char process_root[32]; /* what @root points to, for a process */
	const char *program; /* its path; may be NULL */
	struct link_rights rights;
};

typedef bool debug_file_accept_fn(struct elf_file *candidate, void *context);

/*
 * Borrows @binary, which may be NULL. @user, who ran it, is NULL for files that
 * the operator brought.
 */
void debug_file_search_init(struct debug_file_search *search,
			    const struct symbols_options *opts,
			    const struct process_user *user,
			    struct elf_file *binary);
/* Takes @err, which may be NULL, to whoever asked for warnings. */
void debug_file_warn(const struct debug_file_search *search, struct error *err);
/* False when symbolizing a finished profile. */
static inline bool
debug_file_is_for_process(const struct debug_file_search *search)
{
	return search->rights.runner.pid;
}

/* Whether @found lies under the search's root, which may not last. */
bool debug_file_is_in_root(const struct debug_file_search *search,
			   const struct elf_file *found);

/* Each of these returns a file that the caller frees, or NULL. */

/* The program with @identity that ran as @path, else its debug file. */
struct elf_file *debug_file_find_program(const struct debug_file_search *search,
					 const char *identity,
					 const char *path);
struct elf_file *debug_file_find(const struct debug_file_search *search,
				 struct elf_file *elf);
/*
 * A file that the DWARF in @from calls @name, relative to @folder if that is
 * not NULL. @build_id may be empty.
 */
struct elf_file *
debug_file_find_companion(const struct debug_file_search *search,
			  const char *from, const char *folder,
			  const char *name, const char *build_id,
			  debug_file_accept_fn *accept, void *context);
/* The .dwp file of the program, whose DWARF is in the file @from. */
struct elf_file *debug_file_find_package(const struct debug_file_search *search,
					 const char *from,
					 debug_file_accept_fn *accept,
					 void *context);

#endif
