// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The monotonic clock can be read without a retry loop.
 *
 * Exports: ktime_get_mono_fast_ns
 */
