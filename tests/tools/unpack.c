// SPDX-License-Identifier: GPL-2.0-or-later
/* unpack FILE: writes the program that UPX packed into FILE to standard output. */
#include <unistd.h>

#include "elf/upx.h"
#include "util/file.h"

int main(int argc, char **argv)
{
	AUTO_FREE void *bytes = NULL;
	struct elf_file *packed = NULL;
	size_t size;

	if (argc != 2 || error_report(elf_file_from_path(argv[1], &packed)))
		return 2;
	bytes = upx_unpack(packed, 1U << 28, &size);
	elf_file_free(packed);
	return !bytes || !file_write_all(STDOUT_FILENO, bytes, size);
}
