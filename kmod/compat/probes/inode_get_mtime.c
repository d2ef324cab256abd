// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An inode's mtime is behind a function.
 *
 * Absent: inode_get_mtime
 */
void *probe = inode_get_mtime;
