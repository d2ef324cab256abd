// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Brings those calls of the allocator to the hooks that preloading does not: by
 * another name, such as __libc_free, tc_delete or dallocx, by dlsym() on the
 * allocator's own handle, or from a plugin that was loaded with RTLD_DEEPBIND. Each
 * could free a sampled block, which would then look like a leak.
 *
 * Exporting such names would tell a program that it has an allocator that it has
 * not. So the allocator's symbols get the hooks' addresses instead, for every later
 * lookup, and so do the relocations that the loader has already applied. No code is
 * changed, and no name comes or goes. This is done before the first sample.
 */
#include "wrapped.h"

#include <link.h>
#include <sys/syscall.h>

#define FILTER_SIZE 256

struct redirection {
	long memory; /* from proc_open_memory() */
	bool has_failed;
	/* Most addresses are no wrapped function's, and one look here says so. */
	bool may_be_wrapped[FILTER_SIZE];
};

INLINE size_t filter_index(uintptr_t address)
{
	return address / 16 % FILTER_SIZE;
}

/* @word holds an address less @base. */
static void redirect_word(struct redirection *state, const uintptr_t *word,
			  uintptr_t base)
{
	uintptr_t address = *word + base, hook;

	if (range_has(&this_process.allocator, address) &&
	    (hook = wrapped_hook_of(address)) &&
	    !proc_write_word(state->memory, word, hook - base))
		state->has_failed = true;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, long tag)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		const ElfW(Dyn) *entry =
			(const void *)(object->dlpi_addr + segment->p_vaddr);

		for (; segment->p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	}
	return 0;
}

/* glibc has added the object's base to these on most CPUs, and musl has not. */
static const void *dynamic_table(const struct dl_phdr_info *object, long tag)
{
	uintptr_t address = dynamic_value(object, tag);

	if (address && !object_segment_at(object, address))
		address += object->dlpi_addr;
	return (const void *)address;
}

static uint32_t count_symbols(const struct dl_phdr_info *object)
{
#ifdef __mips__
	return dynamic_value(object, DT_MIPS_SYMTABNO);
#else
	const uint32_t *table = dynamic_table(object, DT_HASH), *buckets;
	uint32_t last = 0;

	if (table)
		return table[1];
	table = dynamic_table(object, DT_GNU_HASH);
	if (!table)
		return 0;
	/* It has the number of buckets, the first symbol and the filter's words. */
	buckets = (const uint32_t *)((const long *)(table + 4) + table[2]);
	for (uint32_t i = 0; i < table[0]; i++)
		last = buckets[i] > last ? buckets[i] : last;
	while (last && !(buckets[table[0] + last - table[1]] & 1))
		last++;
	return last + 1;
#endif
}

static int redirect_symbols(struct dl_phdr_info *object, size_t size,
			    void *context)
{
	struct redirection *state = context;
	const ElfW(Sym) * symbols, *end;
	const char *names;

	if (!object_segment_at(object, this_process.allocator.start))
		return 0;
	symbols = dynamic_table(object, DT_SYMTAB);
	names = dynamic_table(object, DT_STRTAB);
	end = symbols + count_symbols(object);
	/* A C library has thousands of names, and no optional one but glibc's. */
	if (allocator_is_glibc())
		wrapped_resolve_symbol("pvalloc");
	else if (!range_has(&this_process.allocator, (uintptr_t)getauxval))
		for (const ElfW(Sym) *at = symbols; at < end; at++)
			if (at->st_shndx != SHN_UNDEF)
				wrapped_resolve_symbol(names + at->st_name);
	for (int i = 0; i < NR_WRAPPED; i++)
		state->may_be_wrapped[filter_index((uintptr_t)next[i] -
						   object->dlpi_addr)] = true;
	for (const ElfW(Sym) *at = symbols; at < end; at++)
		if (state->may_be_wrapped[filter_index(at->st_value)] &&
		    ELF32_ST_TYPE(at->st_info) == STT_FUNC)
			redirect_word(state, (const uintptr_t *)&at->st_value,
				      object->dlpi_addr);
	return 1;
}

/* An entry begins with the offset of its word, and then its symbol and type. */
static void redirect_table(struct redirection *state,
			   const struct dl_phdr_info *object, long tag,
			   long size_tag)
{
	const uintptr_t *entry = dynamic_table(object, tag);
	size_t words = dynamic_value(object, size_tag) / sizeof(*entry);
	uintptr_t kind = tag == DT_JMPREL ? dynamic_value(object, DT_PLTREL) :
					    (uintptr_t)tag;

	for (size_t i = 0; i < words; i += kind == DT_RELA ? 3 : 2)
		if (entry[i + 1] >> (sizeof(long) == 8 ? 32 : 8) &&
		    !(entry[i] % sizeof(long)))
			redirect_word(
				state,
				(const void *)(object->dlpi_addr + entry[i]),
				0);
}

static int redirect_relocations(struct dl_phdr_info *object, size_t size,
				void *state)
{
#ifdef __mips__
	/* The global part of the GOT has no relocations. */
	const uintptr_t *word = dynamic_table(object, DT_PLTGOT);

	word += dynamic_value(object, DT_MIPS_LOCAL_GOTNO);
	for (uint32_t i = dynamic_value(object, DT_MIPS_GOTSYM),
		      end = count_symbols(object);
	     i < end; i++)
		redirect_word(state, word++, 0);
#endif
	redirect_table(state, object, DT_REL, DT_RELSZ);
	redirect_table(state, object, DT_RELA, DT_RELASZ);
	redirect_table(state, object, DT_JMPREL, DT_PLTRELSZ);
	return 0;
}

bool redirect_allocator(void)
{
	struct redirection state = { .memory = proc_open_memory() };

	dl_iterate_phdr(redirect_symbols, &state);
	dl_iterate_phdr(redirect_relocations, &state);
	if (state.memory >= 0)
		syscall(SYS_close, state.memory);
	return !state.has_failed;
}
