/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an interpreter's text, variables and code in a binary that has no symbols. */
#ifndef EHPROF_RUNTIMES_BINARY_SEARCH_H
#define EHPROF_RUNTIMES_BINARY_SEARCH_H

#include "arch/arch_ops.h"
#include "cfi/unwind_tables.h"
#include "elf/elf_hash.h"
#include "runtimes/code_ranges.h"

#define BINARY_SEARCH_KNOWS_X86 DECODES_OTHERS

/* The first place of a few @bytes among the constants. */
bool binary_search_text(struct elf_file *elf, const void *bytes, size_t size,
			uint64_t *address);
/* False if @elf is linked dynamically and has no use for the function @name. */
bool binary_search_may_call(struct elf_file *elf, const char *name);
/* The address of the variable that @getter does nothing but return, or 0. */
uint64_t binary_search_variable(struct elf_file *elf,
				const struct exported *getter);
/*
 * On x86 the compiler moves rare paths to a function of their own, whose symbol
 * strip removes. This adds that of @loop to @out. @tables may be NULL.
 */
void binary_search_cold_part(struct elf_file *elf, struct unwind_tables *tables,
			     const struct exported *loop,
			     struct code_ranges *out);

/* text_references.c: the function that uses both of two texts, with their NULs. */
bool binary_search_user_of(struct elf_file *elf, struct unwind_tables *tables,
			   const char *const texts[2], struct exported *out);
/* Replaces @function by one nearby that calls it and has at least @least_bytes. */
bool binary_search_caller(struct elf_file *elf, struct unwind_tables *tables,
			  uint64_t least_bytes, struct exported *function);
/* The function that both @one and @other end by jumping to. */
bool binary_search_tail_callee(struct elf_file *elf,
			       struct unwind_tables *tables,
			       const struct exported *one,
			       const struct exported *other,
			       struct exported *out);

#endif
