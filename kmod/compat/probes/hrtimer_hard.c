// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An hrtimer can ask for hard interrupt on a real-time kernel.
 *
 * Absent: HRTIMER_MODE_REL_PINNED_HARD
 */
int probe = HRTIMER_MODE_REL_PINNED_HARD;
