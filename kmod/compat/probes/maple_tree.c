// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mappings are in a maple tree, with no cache in front.
 *
 * Exports: mt_find
 * Absent: mm_mt
 */
int size = sizeof(((struct mm_struct *)0)->mm_mt);
