// SPDX-License-Identifier: GPL-2.0-or-later
/* Compiles against every kernel, so its failure means a broken toolchain. */
#include <linux/module.h>

static inline struct module *probe(void)
{
	return THIS_MODULE;
}
