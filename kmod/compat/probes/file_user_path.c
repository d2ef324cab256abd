// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A file under an overlay keeps the overlay's path apart.
 *
 * Exports: backing_file_user_path
 */
