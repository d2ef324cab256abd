/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A binary's machine code, read through a cache. Here, in the decoders and in
 * cfi/derive, an address is the low half of a virtual one, and bit 0 of an ARM
 * code address means Thumb.
 */
#ifndef EHPROF_ELF_CODE_READER_H
#define EHPROF_ELF_CODE_READER_H

#include "elf/elf_file.h"

struct code_reader;

/* Borrows @elf. @base is the high half that all the addresses share. */
struct code_reader *code_reader_new(struct elf_file *elf, uint64_t base);
/* For code that is in no file, which is lent before each use. */
struct code_reader *code_reader_new_empty(void);
void code_reader_lend(struct code_reader *code, const uint8_t *bytes,
		      uint32_t address, uint32_t size);
void code_reader_free(struct code_reader *code);

/* The first run of instructions that ends above @address. */
bool code_reader_next_run(const struct code_reader *code, uint32_t address,
			  uint32_t *start, uint32_t *end);
/* Returns how many bytes it read: none outside the runs. */
size_t code_reader_read(struct code_reader *code, uint32_t address, void *out,
			size_t size);
/* A number of @size bytes, at most 4, in the file's byte order. */
bool code_reader_number(struct code_reader *code, uint32_t address, size_t size,
			uint32_t *value);
bool code_reader_is_big_endian(const struct code_reader *code);

#endif
