// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognizes old Go's systemstack, and Python's greenlets. */
#include "runtimes/runtime_list.h"

#include <string.h>

#include "elf/elf_hash.h"
#include "elf/go_pclntab.h"

/* The linker puts the runtime first. */
#define MAX_GO_FUNCTIONS 8192

static bool has_frame(struct go_pclntab *table,
		      const struct go_function *function)
{
	struct go_run run = go_run_begin(function, function->sp_values);

	while (go_run_next(table, &run))
		if (run.value)
			return true;
	return false;
}

/* Before Go 1.21 it makes no frame, so its frame pointer is its caller's. */
static void find_frameless_systemstack(struct elf_file *elf,
				       struct code_ranges *out)
{
	struct go_pclntab *table = go_pclntab_open(elf);
	AUTO_BUF struct buf name = { 0 };
	struct go_function function;

	if (!table)
		return;
	for (uint32_t i = 0;
	     i < MAX_GO_FUNCTIONS && go_pclntab_function(table, i, &function);
	     i++) {
		buf_truncate(&name, 0);
		go_pclntab_name(table, function.name, &name);
		if (strcmp(buf_text(&name), "runtime.systemstack") != 0)
			continue;
		if (!has_frame(table, &function))
			code_ranges_add(out, elf, function.start,
					function.end - function.start);
		break;
	}
	go_pclntab_close(table);
}

bool stack_switches_find(struct elf_file *elf, struct stack_switches *out)
{
	if (elf_file_info(elf)->isa == EHPROF_ISA_X86_64)
		find_frameless_systemstack(elf, &out->skips_caller);
	out->starts_interp_stacks =
		elf_hash_find(elf, "PyInit__greenlet", NULL);
	return out->skips_caller.nr_parts || out->starts_interp_stacks;
}
