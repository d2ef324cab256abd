// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reading kernel memory that may be absent has its present name.
 *
 * Exports: copy_from_kernel_nofault
 */
