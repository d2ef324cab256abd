// SPDX-License-Identifier: GPL-2.0-or-later
/* An address space knows which vDSO it has. */
#include <linux/mm_types.h>

int size = sizeof(((struct mm_struct *)0)->context.vdso_image);
