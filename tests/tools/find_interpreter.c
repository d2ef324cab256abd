// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * find_interpreter FILE...: prints a line for each binary, of any CPU. It has the
 * interpreter's mapping and version, its loop's file offset and size, and the address
 * of its root from that of the loop; or else "-" and the hint.
 */
#include <inttypes.h>
#include <stdio.h>

#include "runtimes/runtime_list.h"
#include "support/task.h"

int main(int argc, char **argv)
{
	static const struct unwind_tables_options options;

	for (int i = 1; i < argc; i++) {
		AUTO_ELF_FILE struct elf_file *elf = NULL;
		struct unwind_tables *tables;
		struct runtime_dso dso = { 0 };
		const struct interpreter *found = &dso.interpreter;

		must(elf_file_from_path(argv[i], &elf));
		must(unwind_tables_new(elf, &options, &tables));
		runtime_list_detect(elf, tables, &dso);
		if (found->runtime)
			printf("%s %u %" PRIu64 " %" PRIu64 " %" PRId64 "\n",
			       found->runtime->mapping, found->version,
			       found->loop.parts[0].start,
			       found->loop.parts[0].end -
				       found->loop.parts[0].start,
			       (int64_t)found->layout.root);
		else
			printf("- %s\n", dso.interp_hint ?: "");
		unwind_tables_free(tables);
	}
	return 0;
}
