// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * CPU hotplug is a state machine, not a notifier chain.
 *
 * Exports: __cpuhp_setup_state
 */
