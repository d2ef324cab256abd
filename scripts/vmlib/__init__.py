# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds ehprof for a QEMU guest, boots the guest and runs commands in it."""
