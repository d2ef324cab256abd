/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for the addresses of one object, from every source that it has. */
#ifndef EHPROF_SYMBOLS_SYMBOLIZER_H
#define EHPROF_SYMBOLS_SYMBOLIZER_H

#include <sys/types.h>

#include "elf/elf_file.h"
#include "profile/profile.h"
#include "util/user.h"

#define SYMBOLS_IDENTITY_SIZE 129

struct catalog;

struct symbols_options {
	/* Files, lines and inlined frames, from DEBUGINFOD_URLS too if it is set. */
	bool dwarf;
	uint64_t dwarf_max_bytes; /* for all objects together; 0 for what is free */
	const char *const *debug_dirs; /* ends with NULL; may be NULL */

	/* The rest is optional. */
	const char *sysroot; /* stands for the root of a pid of 0 */
	struct catalog *catalog; /* for one thread only */
	bool shows_progress; /* of a slow download, on standard error */
	/* Takes @warning: a file was refused, or its DWARF could not be used. */
	void (*warn)(struct error *warning, void *context);
	void *context;
};

struct symbols;

/*
 * Borrows @obj, which must be attached during this and symbols_find(), and
 * @opts. Unless @user is NULL, debug files are also sought under its root, and
 * only those that it could read are used.
 * Different objects may be used on different threads at once.
 */
struct error *symbols_new(struct elf_file *obj, const struct process_user *user,
			  const struct symbols_options *opts,
			  struct symbols **out);
void symbols_free(struct symbols *syms);
DEFINE_CLEANUP(struct symbols *, symbols_free)
/* Closes every descriptor; called when the object falls idle. */
void symbols_trim(struct symbols *syms);
/* Bytes of memory held. */
size_t symbols_footprint(const struct symbols *syms);

/*
 * Returns how many frames lie at @file_offset, innermost first: 0 outside every
 * symbol. They are lent until the next call on @syms.
 */
size_t symbols_find(struct symbols *syms, uint64_t file_offset,
		    const struct source_frame **frames);
/* Likewise for an address as the ELF file gives it. */
size_t symbols_find_address(struct symbols *syms, uint64_t address,
			    const struct source_frame **frames);
/* The major version of the gcc that compiled the code there, or 0. */
unsigned int symbols_gcc_version(struct symbols *syms, uint64_t address);

#define SYMBOLS_CODE_HASH_PREFIX "code-"

/*
 * The GNU build id, else a hash of the code that survives strip, which takes a
 * read of all the code. Empty if there is neither.
 */
void symbols_identity(struct elf_file *obj, char id[SYMBOLS_IDENTITY_SIZE]);

#endif
