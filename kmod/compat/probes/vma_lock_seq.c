// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A mapping notes when it was last changed.
 *
 * Absent: vm_lock_seq
 */
int size = sizeof(((struct vm_area_struct *)0)->vm_lock_seq);
