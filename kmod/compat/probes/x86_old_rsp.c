// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A system call keeps the user's rsp outside pt_regs.
 *
 * Absent: usersp
 */
int size = sizeof(((struct thread_struct *)0)->usersp);
