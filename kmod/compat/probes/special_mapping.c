// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A special mapping can have a description, and a name.
 *
 * Absent: vm_special_mapping|named .{1,3}name
 */
int size = sizeof(struct vm_special_mapping) +
	   sizeof(((struct vm_operations_struct *)0)->name);
