// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Decodes ELF structures. libelf knows their sizes and byte order, but widens
 * them only for a file that it has opened itself, which it does with no limits.
 */
#include "elf/elf_record.h"

#include <stdio.h>
#include <string.h>

#include "elf/byte_order.h"

size_t elf_record_size(bool is_64bit, Elf_Type type)
{
	return (is_64bit ? elf64_fsize : elf32_fsize)(type, 1, EV_CURRENT);
}

bool elf_record_to_host(bool is_64bit, bool is_big_endian, Elf_Type type,
			void *bytes, size_t size)
{
	Elf_Data data = { .d_buf = bytes,
			  .d_type = type,
			  .d_version = EV_CURRENT,
			  .d_size = size };

	return is_big_endian == HOST_IS_BIG_ENDIAN ||
	       (is_64bit ? elf64_xlatetom : elf32_xlatetom)(
		       &data, &data, is_big_endian ? ELFDATA2MSB : ELFDATA2LSB);
}

void elf_record_widen(bool is_64bit, Elf_Type type, const void *bytes,
		      size_t size, void *out)
{
	union {
		Elf32_Ehdr ehdr;
		Elf32_Phdr phdr;
		Elf32_Shdr shdr;
		Elf32_Sym sym;
		Elf32_Rel rel;
		Elf32_Dyn dyn;
		Elf32_Chdr chdr;
	} in;

	if (is_64bit || type == ELF_T_WORD) {
		memcpy(out, bytes, size);
		return;
	}
	memcpy(&in, bytes, size);
	/* Only the members that the reader uses are copied. */
	if (type == ELF_T_SYM)
		*(GElf_Sym *)out = (GElf_Sym){ .st_name = in.sym.st_name,
					       .st_info = in.sym.st_info,
					       .st_other = in.sym.st_other,
					       .st_shndx = in.sym.st_shndx,
					       .st_value = in.sym.st_value,
					       .st_size = in.sym.st_size };
	else if (type == ELF_T_REL)
		*(GElf_Rela *)out = (GElf_Rela){
			.r_offset = in.rel.r_offset,
			.r_info = GELF_R_INFO(ELF32_R_SYM(in.rel.r_info),
					      ELF32_R_TYPE(in.rel.r_info))
		};
	else if (type == ELF_T_DYN)
		*(GElf_Dyn *)out =
			(GElf_Dyn){ in.dyn.d_tag, { in.dyn.d_un.d_val } };
	else if (type == ELF_T_CHDR)
		*(GElf_Chdr *)out = (GElf_Chdr){ .ch_type = in.chdr.ch_type,
						 .ch_size = in.chdr.ch_size };
	else if (type == ELF_T_SHDR)
		*(GElf_Shdr *)out =
			(GElf_Shdr){ .sh_name = in.shdr.sh_name,
				     .sh_type = in.shdr.sh_type,
				     .sh_flags = in.shdr.sh_flags,
				     .sh_addr = in.shdr.sh_addr,
				     .sh_offset = in.shdr.sh_offset,
				     .sh_size = in.shdr.sh_size,
				     .sh_link = in.shdr.sh_link,
				     .sh_addralign = in.shdr.sh_addralign };
	else if (type == ELF_T_PHDR)
		*(GElf_Phdr *)out = (GElf_Phdr){ .p_type = in.phdr.p_type,
						 .p_flags = in.phdr.p_flags,
						 .p_offset = in.phdr.p_offset,
						 .p_vaddr = in.phdr.p_vaddr,
						 .p_filesz = in.phdr.p_filesz,
						 .p_memsz = in.phdr.p_memsz };
	else
		*(GElf_Ehdr *)out =
			(GElf_Ehdr){ .e_type = in.ehdr.e_type,
				     .e_machine = in.ehdr.e_machine,
				     .e_entry = in.ehdr.e_entry,
				     .e_flags = in.ehdr.e_flags,
				     .e_phoff = in.ehdr.e_phoff,
				     .e_shoff = in.ehdr.e_shoff,
				     .e_phnum = in.ehdr.e_phnum,
				     .e_shnum = in.ehdr.e_shnum,
				     .e_shstrndx = in.ehdr.e_shstrndx };
}

bool elf_record_build_id(const void *notes, size_t size, bool is_big_endian,
			 char id[BUILD_ID_SIZE])
{
	const uint8_t *bytes = notes;
	GElf_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t name = at + sizeof(note), value;

		note.n_namesz = load_number(bytes + at, 4, is_big_endian);
		note.n_descsz = load_number(bytes + at + 4, 4, is_big_endian);
		note.n_type = load_number(bytes + at + 8, 4, is_big_endian);
		value = name + ((note.n_namesz + 3ull) & ~3ull);
		if (value + note.n_descsz > size)
			return false;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    !memcmp(bytes + name, "GNU", 4) &&
		    note.n_descsz <= BUILD_ID_SIZE / 2) {
			for (size_t i = 0; i < note.n_descsz; i++)
				snprintf(id + 2 * i, 3, "%02x",
					 bytes[value + i]);
			return true;
		}
		at = value + ((note.n_descsz + 3ull) & ~3ull);
	}
	return false;
}
