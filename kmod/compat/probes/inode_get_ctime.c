// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An inode's ctime is behind a function.
 *
 * Absent: inode_get_ctime
 */
void *probe = inode_get_ctime;
