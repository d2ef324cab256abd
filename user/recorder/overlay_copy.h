/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a process run as a container's does, from a file in an overlay. */
#ifndef EHPROF_RECORDER_OVERLAY_COPY_H
#define EHPROF_RECORDER_OVERLAY_COPY_H

/*
 * Maps a copy of the program's code over the original. The mounts are the calling
 * process's own, and end with it; it loses /proc. Returns 0 or an errno, which is
 * ENODEV if the kernel has not loaded its overlay driver.
 */
int overlay_copy_enter(void);

#endif
