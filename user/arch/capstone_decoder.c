// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Loads Capstone on demand. Its tables take 77,000 relocations, which a program
 * that links it pays for at every start and in private memory ever after.
 */
#if WITH_CAPSTONE
#include "arch/capstone_decoder.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "util/thread.h"

#define QUOTE(text) #text
#define LIBRARY(major) "libcapstone.so." QUOTE(major)
#define FUNCTIONS(each)                                              \
	each(cs_open) each(cs_close) each(cs_option) each(cs_malloc) \
		each(cs_free) each(cs_disasm_iter)
#define DECLARE(name) __typeof__(name) *(name);

static const struct {
	cs_arch arch;
	cs_mode mode;
} dialects[NR_DIALECTS] = {
	[DIALECT_X86_64] = { CS_ARCH_X86, CS_MODE_64 },
	[DIALECT_X86_32] = { CS_ARCH_X86, CS_MODE_32 },
	[DIALECT_ARM64] = { CS_ARCH_ARM64, CS_MODE_ARM },
	[DIALECT_ARM] = { CS_ARCH_ARM, CS_MODE_ARM },
	[DIALECT_THUMB] = { CS_ARCH_ARM, CS_MODE_THUMB },
};

/* Guards all below, and Capstone's own statics. Never held across a read. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int users;
static struct {
	FUNCTIONS(DECLARE)
} api;
static struct disassembler {
	csh handle;
	cs_insn *insn;
} disassemblers[NR_DIALECTS];

#ifdef CAPSTONE_LINKED
#define BIND(name) api.name = name;

static bool load(void)
{
	FUNCTIONS(BIND)
	return true;
}

static void unload(void)
{
}
#else
#define BIND(name) found &= !!(api.name = dlsym(library, #name));

static void *library;

static void unload(void)
{
	dlclose(library);
}

/* The relocations fill 1.8 MiB of clean pages that are never read again. */
static void drop_relocations(void)
{
	const ElfW(Ehdr) * header;
	const ElfW(Phdr) * first;
	Dl_info info;

	if (!dladdr(api.cs_open, &info))
		return;
	header = info.dli_fbase;
	first = (const void *)((const char *)header + header->e_phoff);
	if (first->p_type == PT_LOAD && !(first->p_flags & PF_W))
		madvise(info.dli_fbase, first->p_filesz, MADV_DONTNEED);
}

static bool load(void)
{
	bool found = true;

	library = dlopen(LIBRARY(CS_API_MAJOR), RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return false;
	FUNCTIONS(BIND)
	if (found)
		drop_relocations();
	else
		unload();
	return found;
}
#endif

bool capstone_get(void)
{
	LOCKED(&lock);

	if (!users && !load())
		return false;
	users++;
	return true;
}

void capstone_put(void)
{
	LOCKED(&lock);

	if (--users)
		return;
	for (struct disassembler *each = disassemblers;
	     each < disassemblers + NR_DIALECTS; each++) {
		if (!each->insn)
			continue;
		api.cs_free(each->insn, 1);
		api.cs_close(&each->handle);
		each->insn = NULL;
	}
	unload();
}

static bool start(struct disassembler *disassembler, enum dialect dialect)
{
	if (api.cs_open(dialects[dialect].arch, dialects[dialect].mode,
			&disassembler->handle) != CS_ERR_OK)
		return false;
	if (api.cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON) ==
	    CS_ERR_OK)
		disassembler->insn = api.cs_malloc(disassembler->handle);
	if (!disassembler->insn)
		api.cs_close(&disassembler->handle);
	return disassembler->insn;
}

bool capstone_decode(enum dialect dialect, const uint8_t *bytes, size_t size,
		     uint32_t address, translate_fn *translate,
		     struct insn *insn)
{
	struct disassembler *disassembler = &disassemblers[dialect];
	uint64_t at = address;

	LOCKED(&lock);

	if (!size || (!disassembler->insn && !start(disassembler, dialect)) ||
	    !api.cs_disasm_iter(disassembler->handle, &bytes, &size, &at,
				disassembler->insn))
		return false;
	insn->size = disassembler->insn->size;
	insn->flow = FLOW_NEXT;
	if (translate)
		translate(disassembler->insn, insn);
	return true;
}
#endif
