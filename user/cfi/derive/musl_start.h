/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the outermost frames of a program that uses musl on RISC-V. */
#ifndef EHPROF_CFI_DERIVE_MUSL_START_H
#define EHPROF_CFI_DERIVE_MUSL_START_H

#include "cfi/derive/cfg.h"

/* Sets @is_outermost in those of the accepted functions. */
void musl_start_mark(struct cfg *cfg);

#endif
