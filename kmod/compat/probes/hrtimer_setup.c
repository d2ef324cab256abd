// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An hrtimer gets its callback when it is set up.
 *
 * Exports: hrtimer_setup
 */
