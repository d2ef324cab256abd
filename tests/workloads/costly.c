// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * costly KIND MS: the x86-64 stacks that cost one interrupt most. Each KIND spends
 * the step budget in its own way, 1,000 frames deep, and then makes the largest
 * stack copy: the most mappings, the most bytes and the most absent pages.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "phase.h"

#define DEPTH 1000
#define PAGE 4096
#define NR_MAPPINGS 4000
/* With the frames below it, just short of what a stack copy holds. */
#define FILLED_BYTES (96 << 10)
#define HOLE_BYTES (4 << 20)

static long ms;

FRAME void bottom(void);

FRAME void bottom(void)
{
	phase("costly", spin, ms);
	STAY();
}

/* name(depth) recurses with frames of @size bytes, under the CFI in @rules. */
#define RECURSION(name, size, rules)                               \
	void name(long depth);                                     \
	__asm__(".text\n.type " #name ", @function\n" #name ":\n"  \
		".cfi_startproc\n"                                 \
		"sub $" #size " - 8, %rsp\n"                       \
		".cfi_def_cfa_offset " #size "\n" rules "\n"       \
		"dec %rdi; jz 1f; call " #name "; jmp 2f\n"        \
		"1: call bottom\n"                                 \
		"2: add $" #size " - 8, %rsp; ret; .cfi_endproc\n" \
		".size " #name ", . - " #name)

#define EACH_REGISTER(rule) \
	".irp r, 0,1,2,3,4,5,6,8,9,10,11,12,13,14,15\n" rule "\n.endr"
/* DW_CFA_val_expression for rbx: 8 times @operations of 7 bytes, then lit0. */
#define REPEATED(operations)                                        \
	".cfi_escape 0x16, 3, 57\n.rept 8\n.cfi_escape " operations \
	"\n.endr\n"                                                 \
	".cfi_escape 0x30"

/* A rule too rich for the cache, with every register to be read. */
RECURSION(registers, 16, EACH_REGISTER(".cfi_offset \\r, -16"));
/* The same, from a page that is absent. */
RECURSION(faults, 16, EACH_REGISTER(".cfi_offset \\r, 0x100000"));
/* The same, each from another mapping or none. */
RECURSION(lookups, 16,
	  EACH_REGISTER(".cfi_offset \\r, -0x10000000 - \\r * 0x1000"));
/* Copies of a whole row. */
RECURSION(states, 16,
	  ".rept 12000\n.cfi_remember_state\n.cfi_restore_state\n.endr");
/* Operands as long as they can be: DW_CFA_offset_extended_sf. */
RECURSION(numbers, 16,
	  ".rept 12000\n.cfi_escape 0x11, 0x83, 0x80, 0x80, 0x80, 0x80, 0x80,"
	  "0x80, 0x80, 0x80, 0, 0x81, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80,"
	  "0x80, 0\n.endr");
/* Divisions: const1s -1, dup, div, dup, div, drop. */
RECURSION(divisions, 16, REPEATED("0x09, 0xff, 0x12, 0x1b, 0x12, 0x1b, 0x13"));
/* Unaligned loads: breg7 1, deref, breg7 1, deref, xor. */
RECURSION(loads, 16, REPEATED("0x77, 1, 0x06, 0x77, 1, 0x06, 0x27"));
/* Rules that the cache holds, so that the fast path runs ahead of the slow. */
RECURSION(cached, 16,
	  ".irp r, 0,1,2,3,4,5,6,8,9,10,11\n.cfi_offset \\r, -16\n.endr");

static void add_mappings(void)
{
	int self = open("/proc/self/exe", O_RDONLY);
	char *at = (char *)(uintptr_t)0x10000;

	for (int i = 0; i < NR_MAPPINGS; i++, at += 2 * PAGE)
		if (mmap(i < 256 ? at : NULL, PAGE,
			 PROT_READ | (i % 2 ? PROT_EXEC : 0), MAP_PRIVATE, self,
			 0) == MAP_FAILED)
			abort();
}

/* The slow path has to come all the way up to this frame. */
void descend(long depth, void (*recursion)(long));
__asm__(".text\n.type descend, @function\n"
	"descend: .cfi_startproc\n"
	"push %rax; .cfi_escape 0x0f, 2, 0x77, 16\n"
	"call *%rsi; pop %rax; ret; .cfi_endproc; .size descend, . - descend");

static FRAME void below_hole(void (*recursion)(long))
{
	char room[FILLED_BYTES + HOLE_BYTES];

	memset(room, 1, FILLED_BYTES);
	__asm__ volatile("" : : "r"(room) : "memory");
	descend(DEPTH, recursion);
	STAY();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*recursion)(long);
	} kinds[] = {
		{ "registers", registers }, { "faults", faults },
		{ "lookups", lookups },	    { "states", states },
		{ "numbers", numbers },	    { "divisions", divisions },
		{ "loads", loads },	    { "cached", cached },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds);
	     i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			ms = strtol(argv[2], NULL, 10);
			add_mappings();
			below_hole(kinds[i].recursion);
			return 0;
		}
	}
	return 2;
}
