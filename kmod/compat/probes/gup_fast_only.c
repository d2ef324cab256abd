// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pinning a page without a lock has its present name.
 *
 * Exports: get_user_pages_fast_only
 */
