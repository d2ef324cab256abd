// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The mmap lock has functions of its own.
 *
 * Absent: mmap_lock
 */
int size = sizeof(((struct mm_struct *)0)->mmap_lock);
