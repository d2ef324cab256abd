/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text of a crash report, which holds all that naming its frames later needs. */
#ifndef EHPROF_FORMATS_CRASH_REPORT_H
#define EHPROF_FORMATS_CRASH_REPORT_H

#include "profile/crash.h"
#include "util/buf.h"
#include "util/error.h"

#define CRASH_REPORT_TITLE "ehprof crash report"
#define CRASH_REPORT_SUFFIX ".crash.txt"

/* "SIGSEGV" and its kin, or NULL for a signal that is no fault or abort. */
const char *crash_signal_name(int signal);
void crash_report_write(const struct crash *crash, struct buf *out);

/* A report that was read. All zero is empty. */
struct crash_report {
	struct buf head; /* the lines above the stack */
	struct profile *stack;
};

/* crash_report_read.c: whether the file at @path starts as a report does. */
bool crash_report_detect(const char *path);
struct error *crash_report_read(const char *path, struct crash_report *report);
void crash_report_free(struct crash_report *report);
/* Writes the one sample of @stack, and its binaries: all that follows the head. */
void crash_report_write_stack(const struct profile *stack, struct buf *out);

#endif
