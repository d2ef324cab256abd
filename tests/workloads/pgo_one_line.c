// SPDX-License-Identifier: GPL-2.0-or-later
/* A hot loop whose blocks only discriminators tell apart. */
#include <stdlib.h>

__attribute__((noinline)) unsigned int spin(long n)
{
	unsigned int state = (unsigned int)rand();

	/* clang-format off */
	for (long i = 0; i < n; i++) state = (state ^ i) * 2654435761U;
	/* clang-format on */
	return state;
}

int main(int argc, char **argv)
{
	return spin(argc) == 0;
}
