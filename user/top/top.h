/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live view in a terminal. */
#ifndef EHPROF_TOP_TOP_H
#define EHPROF_TOP_TOP_H

#include "top/top_input.h"

/* Takes over the terminal until the user quits. */
struct error *top_run(struct top_input *input);

#endif
