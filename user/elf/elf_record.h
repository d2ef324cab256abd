/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one place that knows how ELF lays out its structures. A record of either
 * class comes out as libelf's GElf_* type, in the host's byte order.
 */
#ifndef EHPROF_ELF_ELF_RECORD_H
#define EHPROF_ELF_ELF_RECORD_H

#include <gelf.h>
#include <stdbool.h>

/* Up to 64 bytes in hex, and a NUL. */
#define BUILD_ID_SIZE 129

/* @type is ELF_T_EHDR, PHDR, SHDR, CHDR, SYM, DYN, WORD, RELA (64) or REL (32). */
size_t elf_record_size(bool is_64bit, Elf_Type type);
/* Converts the byte order of whole records, in place. */
bool elf_record_to_host(bool is_64bit, bool is_big_endian, Elf_Type type,
			void *bytes, size_t size);
/* Widens one converted record of @size bytes. ELF_T_REL gives a GElf_Rela. */
void elf_record_widen(bool is_64bit, Elf_Type type, const void *bytes,
		      size_t size, void *out);

/* Finds the GNU build id among @notes, and writes it in hex. */
bool elf_record_build_id(const void *notes, size_t size, bool is_big_endian,
			 char id[BUILD_ID_SIZE]);

#endif
