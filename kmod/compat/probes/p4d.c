// SPDX-License-Identifier: GPL-2.0-or-later
/* Page tables can have five levels. */
#include <linux/mm.h>

p4d_t *probe;
