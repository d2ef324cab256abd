/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the running kernel and its modules lie, and their build ids. */
#ifndef EHPROF_SYMBOLS_KERNEL_H
#define EHPROF_SYMBOLS_KERNEL_H

#include "profile/profile.h"

/* The file of every kernel mapping starts like this. */
#define KERNEL_FILE_PREFIX "[kernel"
/* It starts at that symbol, in the spelling that perf and pprof know. */
#define KERNEL_IMAGE_FILE "[kernel.kallsyms]_stext"
/* Followed by MODULE for its .text, else by MODULE:SECTION. */
#define KERNEL_MODULE_FILE "[kernel.module]"
/* Generated code, and whatever cannot be placed. */
#define KERNEL_OTHER_FILE "[kernel]"

struct kernel_images;

/* Reads lazily, and makes do with whatever the kernel hides. */
struct kernel_images *kernel_images_new(uint64_t schedule_address);
void kernel_images_free(struct kernel_images *images);

/*
 * Returns the mapping in @profile that holds @address, adding it if need be, so
 * that the address can be named later from vmlinux or a module's file. @module
 * is the module that the kernel says it lies in, or NULL.
 */
uint32_t kernel_images_mapping(struct kernel_images *images,
			       struct profile *profile, uint64_t address,
			       const char *module);

/*
 * Adds the location of @address to @profile. @symbol is what the kernel says of
 * it: "name+0xoffset/0xsize [module]", or nothing. It is cut down to the name.
 */
uint32_t kernel_images_location(struct kernel_images *images,
				struct profile *profile, uint64_t address,
				char *symbol, bool with_name);

#endif
