// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Page tables can have five levels.
 *
 * Absent: p4d_t
 */
p4d_t *probe;
