/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the kernel's run-time addresses, which would undo KASLR, out of a
 * profile. A kernel mapping starts at 0, and its addresses are offsets.
 */
#ifndef EHPROF_PROFILE_KERNEL_ADDRESSES_H
#define EHPROF_PROFILE_KERNEL_ADDRESSES_H

#include "profile/profile.h"

/* The kernel's JIT code, and any address in no known module. */
#define KERNEL_OTHER_FILE "[kernel]"
/* Every offset is below this, and every run-time address is above. */
#define KERNEL_OFFSET_LIMIT (256U << 20)

/* Turns the addresses in a profile that was read from a file into offsets. */
void profile_hide_kernel_addresses(struct profile *profile);
/* As profile_intern_bytes(), but "[kernel]+0xADDRESS" loses its address. */
uint32_t profile_intern_name(struct profile *profile, const char *name,
			     size_t size);

#endif
