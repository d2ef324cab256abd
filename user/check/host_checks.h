/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a machine can be profiled. Nothing here changes the machine. */
#ifndef EHPROF_CHECK_HOST_CHECKS_H
#define EHPROF_CHECK_HOST_CHECKS_H

#include "check/findings.h"
#include "check/host_files.h"
#include "ehprof/ioctl.h"

/* Everything short of taking samples. */
void check_machine(const struct host *sys, struct findings *out);
/* Its parts: why the module is not loaded, and what a loaded one offers. */
void check_absent_module(const struct host *sys, struct findings *out);
void check_module_info(const struct ehprof_info *info, struct findings *out);

/* Profiles a child process with a known stack, and tries each event. */
void check_self_test(struct findings *out);

#endif
