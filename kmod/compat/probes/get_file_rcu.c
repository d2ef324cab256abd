// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A file can be reused at once, so the kernel has a function to take it safely.
 *
 * Exports: get_file_rcu
 */
