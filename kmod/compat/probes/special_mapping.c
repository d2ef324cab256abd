// SPDX-License-Identifier: GPL-2.0-or-later
/* A special mapping can have a description, and a name. */
#include <linux/mm.h>

int size = sizeof(struct vm_special_mapping) +
	   sizeof(((struct vm_operations_struct *)0)->name);
