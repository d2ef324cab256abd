// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * RHEL 8 counts a task's execs in an extension of struct task_struct.
 *
 * Absent: task_struct_rh|self_exec_id
 */
int size = sizeof(((struct task_struct *)0)->task_struct_rh->self_exec_id);
