// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * oracle_walk PID ISA: walks a stopped process for a debugger to compare with.
 * Each line of input holds a pc, then registers by DWARF number, then "|" and
 * the addresses of the debugger's frames. Each answer is a line with a verdict.
 */
#include <stdio.h>
#include <stdlib.h>

#include "support/task.h"

static const char *judge(struct task *task, enum ehprof_isa isa, char *line,
			 uint64_t *last_right)
{
	struct ehprof_unwinder *walk = task_unwind(task);
	enum ehprof_stop_reason end;
	uint32_t right = 0;

	task_forget_mappings(task);
	walk->regs = (struct ehprof_regs){ .isa = isa };
	walk->regs.pc = strtoull(line, &line, 16);
	for (int i = 0; i < EHPROF_NR_REGS && line[1] != '|'; i++) {
		walk->regs.reg[i] = strtoull(line, &line, 16);
		walk->regs.valid |= 1u << i;
	}
	end = ehprof_unwind(walk);
	for (line += 2; *line == ' ' && right < walk->nr_frames; right++) {
		if (task_frame(task, strtoull(line, &line, 16)) !=
		    walk->frames[right])
			return "wrong";
		*last_right = walk->frames[right];
	}
	if (right < walk->nr_frames)
		return "longer";
	if (end != EHPROF_STOP_OUTERMOST)
		return "cut";
	/* Past ld.so's entry, which has no CFI, gdb takes argc for an address. */
	return task_frame(task, strtoull(line, NULL, 16)) >> 63 ? "shorter" :
								  "same";
}

int main(int argc, char **argv)
{
	AUTO_FREE char *line = NULL;
	enum ehprof_isa isa;
	struct task *task;
	size_t size = 0;

	if (argc != 3)
		must(error_usage("usage: oracle_walk PID ISA"));
	isa = (enum ehprof_isa)strtol(argv[2], NULL, 10);
	task = task_open((pid_t)strtol(argv[1], NULL, 10), isa, 0);
	while (getline(&line, &size, stdin) > 0) {
		uint64_t frame = 0;
		const char *verdict = judge(task, isa, line, &frame);

		printf("%s %s\n", verdict, task_name(task, frame));
		fflush(stdout);
	}
	task_close(task);
	return 0;
}
