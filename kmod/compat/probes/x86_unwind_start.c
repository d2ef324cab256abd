// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The x86 unwinder goes a frame at a time.
 *
 * Exports: __unwind_start unwind_next_frame
 */
