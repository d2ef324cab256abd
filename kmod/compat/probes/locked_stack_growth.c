// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stack grows under the mmap lock for writing, which expand_stack() takes.
 *
 * Absent: the older one returns a status
 */
_Static_assert(__same_type(expand_stack(NULL, 0), (struct vm_area_struct *)0),
	       "the older one returns a status");
