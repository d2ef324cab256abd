// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The inode under an overlay can be looked up.
 *
 * Absent: d_real_inode
 */
void *probe = d_real_inode;
