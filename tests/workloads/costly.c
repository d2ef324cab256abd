// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * costly KIND MS: the x86-64 and ARM stacks that cost one interrupt most. Each KIND spends
 * the step budget in its own way, 1,000 frames deep, and then makes the largest
 * stack copy: the most bytes, the most absent pages and words that each need a lookup.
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

/* name(depth) recurses with frames of 16 bytes, under the CFI in @rules. */
#define FUNCTION(name, body)                                                   \
	__asm__(".text\n.balign 4\n" MODE ".type " #name ", %function\n" #name \
		":\n.cfi_startproc\n" body "\n.cfi_endproc\n"                  \
		".size " #name ", . - " #name)
#ifdef __arm__
#define MODE ".cfi_sections .eh_frame\n.thumb\n.thumb_func\n"
#define BREG_SP "0x7d"
#define SOME_REGISTERS "0,1,2,3,4,5,6,7,8,9,10,11"
#define REGISTERS SOME_REGISTERS ",12"
#define RECURSE(name, rules)                                                   \
	"push {r1-r3, lr}; .cfi_def_cfa_offset 16; .cfi_offset 14, -4\n" rules \
	"\nsubs r0, #1; beq 1f; bl " name "; b 2f\n"                           \
	"1: bl bottom\n2: pop {r1-r3, pc}"
#define CALL_SECOND_ARGUMENT                                                    \
	"push {r1-r3, lr}; .cfi_offset 14, -4; .cfi_escape 0x0f, 2, 0x7d, 16\n" \
	"blx r1; pop {r1-r3, pc}"
#else
#define MODE ""
#define BREG_SP "0x77"
#define SOME_REGISTERS "0,1,2,3,4,5,6,8,9,10,11,12"
#define REGISTERS SOME_REGISTERS ",13,14,15"
#define RECURSE(name, rules)                         \
	"push %rax; .cfi_def_cfa_offset 16\n" rules  \
	"\ndec %rdi; jz 1f; call " name "; jmp 2f\n" \
	"1: call bottom\n2: pop %rax; ret"
#define CALL_SECOND_ARGUMENT \
	"push %rax; .cfi_escape 0x0f, 2, 0x77, 16\ncall *%rsi; pop %rax; ret"
#endif
#define RECURSION(name, rules) \
	void name(long depth); \
	FUNCTION(name, RECURSE(#name, rules))

#define EACH_REGISTER(rule) ".irp r, " REGISTERS "\n" rule "\n.endr"
/* DW_CFA_val_expression for register 3: 8 times @operations of 7 bytes, then lit0. */
#define REPEATED(operations)                                        \
	".cfi_escape 0x16, 3, 57\n.rept 8\n.cfi_escape " operations \
	"\n.endr\n"                                                 \
	".cfi_escape 0x30"

/* A rule too rich for the cache, with every register to be read. */
RECURSION(registers, EACH_REGISTER(".cfi_offset \\r, -16"));
/* The same, from a page that is absent. */
RECURSION(faults, EACH_REGISTER(".cfi_offset \\r, 0x100000"));
/* The same, each from another mapping or none. */
RECURSION(lookups,
	  EACH_REGISTER(".cfi_offset \\r, -0x10000000 - \\r * 0x1000"));
/* Copies of a whole row. */
RECURSION(states,
	  ".rept 12000\n.cfi_remember_state\n.cfi_restore_state\n.endr");
/* The instructions that are charged least: DW_CFA_offset and DW_CFA_restore. */
RECURSION(offsets, ".rept 12000\n.cfi_escape 0x83, 0x81, 0x00, 0xc3\n.endr");
/* Operations that are left to the reader: dup, dup, rot, rot, swap, shra, shra. */
RECURSION(rotations, REPEATED("0x12, 0x12, 0x17, 0x17, 0x16, 0x26, 0x26"));
/* Operands as long as they can be: DW_CFA_offset_extended_sf. */
RECURSION(numbers,
	  ".rept 12000\n.cfi_escape 0x11, 0x83, 0x80, 0x80, 0x80, 0x80, 0x80,"
	  "0x80, 0x80, 0x80, 0, 0x81, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80,"
	  "0x80, 0\n.endr");
/* The slowest of the others: const1s -1, lit3, shl, lit0, ge, drop. */
RECURSION(shifts, REPEATED("0x09, 0xff, 0x33, 0x24, 0x30, 0x2a, 0x13"));
/* Unaligned loads: sp + 1, deref, sp + 1, deref, plus. */
RECURSION(loads, REPEATED(BREG_SP ", 1, 0x06, " BREG_SP ", 1, 0x06, 0x22"));
/* Rules that the cache holds, so that the fast path runs ahead of the slow. */
RECURSION(cached, ".irp r, " SOME_REGISTERS "\n.cfi_offset \\r, -16\n.endr");

#ifndef __arm__
/* JIT code, with frames as large as are searched for a skipped caller. */
static void generated(long depth)
{
	/* push rbp; mov rbp, rsp; sub rsp, 1008; dec edi; jz 1f; call .; jmp 2f; 1: call rsi; 2: leave; ret */
	static const char code[] =
		"\x55\x48\x89\xe5\x48\x81\xec\xf0\x03\0\0\xff\xcf\x74\x07"
		"\xe8\xec\xff\xff\xff\xeb\x02\xff\xd6\xc9\xc3";
	void (*run)(long depth, void (*last)(void)) =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(run, code, sizeof(code));
	run(depth / 10, bottom);
	STAY();
}
#endif

static char *mappings[NR_MAPPINGS];

/* Of the executable ones, half are anonymous, and so could be moved code. */
static void add_mappings(int count)
{
	int self = open("/proc/self/exe", O_RDONLY);

	for (int i = 0; i < count; i++) {
		mappings[i] =
			mmap(NULL, PAGE, PROT_READ | (i % 2 ? PROT_EXEC : 0),
			     MAP_PRIVATE | (i % 4 == 1 ? MAP_ANONYMOUS : 0),
			     self, 0);
		if (mappings[i] == MAP_FAILED)
			abort();
	}
}

/* The slow path has to come all the way up to this frame. */
void descend(long depth, void (*recursion)(long));
FUNCTION(descend, CALL_SECOND_ARGUMENT);

static FRAME void below_hole(void (*recursion)(long))
{
	char *room[(FILLED_BYTES + HOLE_BYTES) / sizeof(char *)];

	for (size_t i = 0; i < FILLED_BYTES / sizeof(char *); i++)
		room[i] = mappings[i % NR_MAPPINGS];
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
		{ "numbers", numbers },	    { "shifts", shifts },
		{ "loads", loads },	    { "cached", cached },
		{ "offsets", offsets },	    { "rotations", rotations },
		{ "listed", registers },
#ifndef __arm__
		{ "generated", generated },
#endif
	};

	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(*kinds);
	     i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			ms = strtol(argv[2], NULL, 10);
			/* With few enough, a stack copy lists them all. */
			add_mappings(strcmp(argv[1], "listed") ? NR_MAPPINGS :
								 40);
			below_hole(kinds[i].recursion);
			return 0;
		}
	}
	return 2;
}
