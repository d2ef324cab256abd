// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A module can leave an address space's teardown to a worker.
 *
 * Exports: mmput_async
 */
