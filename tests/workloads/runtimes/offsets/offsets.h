/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts "@@ NAME VALUE" in the compiler's assembly output, for any CPU. */
#include <stddef.h>

#define VALUE(name, value) \
	__asm__ volatile("\n@@ " #name " %0" : : "n"((int)(value)))
#define OFFSET(name, type, member) VALUE(name, offsetof(type, member))
