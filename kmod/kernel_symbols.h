/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef EHPROF_KERNEL_SYMBOLS_H
#define EHPROF_KERNEL_SYMBOLS_H

#include "ehprof/ioctl.h"

int ehprof_kernel_name(struct ehprof_kernel_name *request);
void ehprof_kernel_anchor(struct ehprof_kernel_anchor *anchor);

#endif
