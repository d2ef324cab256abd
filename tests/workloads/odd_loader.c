// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a call_chain library whose code is not where a loader usually has it.
 *
 *   odd_loader NAME MS LIB          all of its text moves to anonymous memory
 *   odd_loader NAME MS LIB page     only the page of run_chain() does
 *   odd_loader NAME MS ARCHIVE OFFSET ENTRY
 *                                   it is mapped from inside another file
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "phase.h"

typedef void run_fn(const char *name, long ms);

#define PAGE ((size_t)getpagesize())
#define PAGE_OF(address) ((size_t)(address) & -PAGE)

static void move(size_t start, size_t end)
{
	size_t size = PAGE_OF(end + PAGE - 1) - PAGE_OF(start);
	void *text = (void *)PAGE_OF(start);
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, text, size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) !=
		    text)
		abort();
}

static int move_text(struct dl_phdr_info *library, size_t size, void *path)
{
	for (int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		size_t start = library->dlpi_addr + segment->p_vaddr;

		if (!strcmp(library->dlpi_name, path) &&
		    segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			move(start, start + segment->p_memsz);
			return 1;
		}
	}
	return 0;
}

/* As Android's linker does, but for a library that needs no relocation. */
static char *load_member(const char *archive, off_t offset)
{
	int fd = open(archive, O_RDONLY);
	ElfW(Ehdr) *header =
		mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, offset);
	char *base = mmap(NULL, 1 << 24, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	ElfW(Phdr) *segment = (void *)((char *)header + header->e_phoff);

	for (int i = 0; i < header->e_phnum; i++, segment++)
		if (segment->p_type == PT_LOAD)
			mmap(base + PAGE_OF(segment->p_vaddr),
			     segment->p_vaddr % PAGE + segment->p_filesz,
			     PROT_READ |
				     (segment->p_flags & PF_X ? PROT_EXEC : 0),
			     MAP_PRIVATE | MAP_FIXED, fd,
			     offset + (off_t)PAGE_OF(segment->p_offset));
	return base;
}

int main(int argc, char **argv)
{
	long ms = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
	run_fn *run;

	if (argc == 6) {
		phase(argv[1],
		      (void (*)(void))(
			      load_member(argv[3], strtol(argv[4], NULL, 0)) +
			      strtol(argv[5], NULL, 0)),
		      ms);
		return 0;
	}
	run = ms ? dlsym(dlopen(argv[3], RTLD_NOW), "run_chain") : NULL;
	if (!run)
		return 2;
	if (argc == 5)
		move((size_t)run, (size_t)run + 1);
	else if (!dl_iterate_phdr(move_text, argv[3]))
		return 1;
	run(argv[1], ms);
	return 0;
}
