// SPDX-License-Identifier: GPL-2.0-or-later
/* A library that needs no relocation. -DLEAF names its inner function. */
#include "phase.h"

void member_entry(void);

static FRAME void LEAF(void)
{
	spin();
	STAY();
}

/* The padding makes its text longer than a few pages. */
__asm__(".pushsection .text; .fill 20000; .balign 16; .popsection");

FRAME void member_entry(void)
{
	LEAF();
	STAY();
}
