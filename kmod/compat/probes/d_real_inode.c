// SPDX-License-Identifier: GPL-2.0-or-later
/* The inode under an overlay can be looked up. */
#include <linux/dcache.h>

void *probe = d_real_inode;
