/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of id by which a profile says which build it sampled. */
#ifndef EHPROF_SYMBOLS_IDENTITY_H
#define EHPROF_SYMBOLS_IDENTITY_H

#include "ehprof/ioctl.h"
#include "elf/build_id.h"

enum identity_kind {
	IDENTITY_BUILD_ID,
	IDENTITY_HASH, /* build_id_hash() */
	IDENTITY_CODE_HASH, /* its forerunner, which only stored profiles have */
	IDENTITY_KERNEL, /* a kernel whose image was stripped of its build id */
	NR_IDENTITY_KINDS
};

enum identity_kind identity_kind_of(const char *identity);
/* The build_id_hashed_size() of any file that has this IDENTITY_HASH. */
uint32_t identity_hashed_size(const char *identity);
/* Empty if @elf has no id of that kind. */
void identity_of_file(struct elf_file *elf, enum identity_kind kind,
		      char id[BUILD_ID_SIZE]);
/* The IDENTITY_KERNEL of a running kernel. @banner is its /proc/version. */
void identity_of_kernel(const struct ehprof_kernel_anchor *anchor,
			const char *banner, char id[BUILD_ID_SIZE]);

#endif
