/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a program one instruction at a time, natively or in an emulator. */
#ifndef EHPROF_SUPPORT_STEPPER_H
#define EHPROF_SUPPORT_STEPPER_H

#include "support/task.h"

struct stepper {
	pid_t pid;
	enum ehprof_isa isa;
	uint64_t base;
	int remote; /* qemu-user's gdb stub, or -1 under ptrace */
	const struct emulator *emulator;
	bool is_big_endian;
};

enum step {
	STEP_EXITED,
	STEP_DONE,
	STEP_ENTERED_HANDLER
};

/* @argv is a native command, or starts with a qemu-user, such as qemu-arm. */
void stepper_start(struct stepper *stepper, char **argv);
enum step stepper_step(struct stepper *stepper, struct task *task,
		       const struct ehprof_regs *regs);
void stepper_registers(struct stepper *stepper, struct ehprof_regs *regs);
void stepper_stop(struct stepper *stepper);

#endif
