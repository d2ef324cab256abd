/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A host for the unwinder that looks at another process, or this one, via /proc. */
#ifndef EHPROF_SUPPORT_TASK_H
#define EHPROF_SUPPORT_TASK_H

#include <sys/types.h>

#include "cfi/unwind_tables.h"

#define TASK_MAX_FRAMES 1024

struct task;

/* An emulator keeps its guest's address 0 at @base; otherwise that is 0. */
struct task *task_open(pid_t pid, enum ehprof_isa isa, uint64_t base);
void task_close(struct task *task);

bool task_read(struct task *task, uint64_t address, void *out, size_t size);
/* Leaves out derived rules. To be called before the first unwind. */
void task_use_tables_only(struct task *task);
/* Reverses each 32-bit word that the unwinder reads, for a big-endian guest. */
void task_swap_words(struct task *task);
uint64_t task_mapping_end(struct task *task, uint64_t address);
/* To be called once the mappings may have changed. */
void task_forget_mappings(struct task *task);
/* The task's unwinder, ready for its registers. */
struct ehprof_unwinder *task_unwind(struct task *task);

/* The frame word of @address; the address itself if it is in no file. */
uint64_t task_frame(struct task *task, uint64_t address);
/* NULL for JIT code. */
struct elf_file *task_dso(struct task *task, uint64_t frame,
			  struct unwind_tables **tables);
/* "file+0xoffset", until the next call. */
const char *task_name(struct task *task, uint64_t frame);
const char *task_origin(struct task *task, uint64_t frame);
/* Whether the reader would truncate a stack here, for want of a call. */
bool task_denies_call(struct task *task, uint64_t frame);

/* Ends the program with a message if @err is an error. */
void must(struct error *err);

#endif
