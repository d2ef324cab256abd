// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * oracle_builtins LIMIT COMMAND...: lets Node.js run until it sends itself a signal,
 * and then for LIMIT single steps. At each in V8's builtins, it compares the first
 * two callers that the unwinder finds with those of a shadow stack. Builtins move
 * their return addresses, so a return is told by the pc alone.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/x86_registers.h"
#include "ehprof/records.h"
#include "support/stepper.h"
#include "util/map.h"
#include "util/vec.h"

#define MAX_CALL_BYTES 9
#define CALLERS 2

struct shadow {
	struct task *task;
	VEC(uint64_t) returns;
	uint64_t steps, cut, wrong;
	struct map cut_at, wrong_at;
};

static void follow(struct shadow *shadow, const struct ehprof_regs *old,
		   const struct ehprof_regs *now)
{
	uint64_t top = 0;

	if (now->reg[RSP] == old->reg[RSP] - sizeof(top) &&
	    task_read(shadow->task, now->reg[RSP], &top, sizeof(top)) &&
	    top != now->pc && top - old->pc - 1 < MAX_CALL_BYTES)
		vec_push(&shadow->returns, top);
	else if (shadow->returns.count && now->pc - old->pc > MAX_CALL_BYTES &&
		 shadow->returns.items[shadow->returns.count - 1] == now->pc)
		shadow->returns.count--;
}

static void count(struct map *places, uint64_t frame)
{
	map_put_number(places, frame, map_get_number(places, frame) + 1);
}

static void compare(struct shadow *shadow, const struct ehprof_regs *regs)
{
	uint64_t leaf = task_frame(shadow->task, regs->pc);
	size_t depth = shadow->returns.count;
	struct ehprof_unwinder *walk;

	if (depth < CALLERS ||
	    strcmp(task_origin(shadow->task, leaf), "derived") != 0)
		return;
	walk = task_unwind(shadow->task);
	walk->regs = *regs;
	walk->max_frames = 1 + CALLERS;
	ehprof_unwind(walk);
	shadow->steps++;
	for (size_t i = 1; i < walk->nr_frames; i++) {
		uint64_t frame = walk->frames[i];

		if (!(frame & EHPROF_FRAME_IN_DSO))
			frame &=
				~(EHPROF_FRAME_MAY_SKIP | EHPROF_FRAME_GUESSED);
		if (frame != task_frame(shadow->task,
					shadow->returns.items[depth - i] - 1)) {
			shadow->wrong++;
			count(&shadow->wrong_at, leaf);
			return;
		}
	}
	if (walk->nr_frames <= CALLERS) {
		shadow->cut++;
		count(&shadow->cut_at, leaf);
	}
}

static void print_places(struct shadow *shadow, const char *what,
			 struct map *places)
{
	map_for_each(slot, places)
		printf("%s %s %" PRIuPTR "\n", what,
		       task_name(shadow->task, slot->key), slot->number);
	map_free(places);
}

int main(int argc, char **argv)
{
	struct shadow shadow = { 0 };
	struct ehprof_regs old, now;
	struct stepper stepper;

	if (argc < 3)
		must(error_usage("usage: oracle_builtins LIMIT COMMAND..."));
	stepper_start(&stepper, argv + 2);
	ptrace(PTRACE_CONT, stepper.pid, NULL, 0);
	waitpid(stepper.pid, NULL, 0);
	shadow.task = task_open(stepper.pid, stepper.isa, stepper.base);
	stepper_registers(&stepper, &now);
	for (uint64_t left = strtoull(argv[1], NULL, 10);
	     left && stepper_step(&stepper, shadow.task, &now) != STEP_EXITED;
	     left--) {
		old = now;
		stepper_registers(&stepper, &now);
		follow(&shadow, &old, &now);
		compare(&shadow, &now);
	}
	stepper_stop(&stepper);

	printf("steps %" PRIu64 " cut %" PRIu64 " wrong %" PRIu64 "\n",
	       shadow.steps, shadow.cut, shadow.wrong);
	print_places(&shadow, "cut", &shadow.cut_at);
	print_places(&shadow, "wrong", &shadow.wrong_at);
	vec_free(&shadow.returns);
	task_close(shadow.task);
	return 0;
}
