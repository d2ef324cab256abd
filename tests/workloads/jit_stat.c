// SPDX-License-Identifier: GPL-2.0-or-later
/* jit_stat PATH MS: x86-64 code at 0x10000000 that keeps calling stat() on PATH. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#define ADDRESS 0x10000000
/* push %rbp; mov %rsp,%rbp; mov $4,%eax; syscall; leave; ret */
#define CODE "\x55\x48\x89\xe5\xb8\x04\x00\x00\x00\x0f\x05\xc9\xc3"

int main(int argc, char **argv)
{
	int (*call)(const char *, struct stat *) =
		mmap((void *)(uintptr_t)ADDRESS, 4096,
		     PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	struct stat status;

	if (argc != 3 || call == MAP_FAILED)
		return 2;
	memcpy(call, CODE, sizeof(CODE));
	while (clock() < strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000))
		for (int i = 0; i < 100; i++)
			if (call(argv[1], &status))
				return 1;
	return 0;
}
