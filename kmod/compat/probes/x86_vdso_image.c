// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An address space knows which vDSO it has.
 *
 * Absent: vdso_image
 */
int size = sizeof(((struct mm_struct *)0)->context.vdso_image);
