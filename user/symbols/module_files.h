/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Places a loaded module's code in its file under /lib/modules. A kernel without
 * kallsyms tells neither a module's sections nor its build id.
 */
#ifndef EHPROF_SYMBOLS_MODULE_FILES_H
#define EHPROF_SYMBOLS_MODULE_FILES_H

#include "ehprof/ioctl.h"
#include "util/vec.h"

/* The second line of struct ehprof_kernel_name. */
struct module_code {
	const char *module;
	uint64_t offset;
	uint8_t bytes[EHPROF_MODULE_CODE_BYTES];
	size_t size;
};

/* The strings are lent until the next call. */
struct module_place {
	const char *identity, *section;
	uint64_t offset;
};

/* All zero to start with. */
struct module_files {
	VEC(struct module_file) known;
};

/* Borrows @line, and cuts it up. */
bool module_code_parse(char *line, struct module_code *code);
/* False unless the module's file has the very code that is loaded there. */
bool module_files_place(struct module_files *files,
			const struct module_code *code,
			struct module_place *place);
void module_files_free(struct module_files *files);

#endif
