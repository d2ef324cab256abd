// SPDX-License-Identifier: GPL-2.0-or-later
/* An inode's mtime is behind a function. */
#include <linux/fs.h>

void *probe = inode_get_mtime;
