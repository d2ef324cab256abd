// SPDX-License-Identifier: GPL-2.0-or-later
/* short_life NAME MS [PROGRAM ARG...]: works for a while, then runs PROGRAM. */
#include <unistd.h>

#include "phase.h"

#ifndef WORK
#define WORK first_work
#endif

static FRAME void WORK(void)
{
	spin();
	STAY();
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	phase(argv[1], WORK, strtol(argv[2], NULL, 10));
	if (argc > 3)
		return execv(argv[3], argv + 3);
	return 0;
}
