// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * decode_dump ELF_FILE: decodes the instruction at each hex address on stdin,
 * and prints a line of decimal numbers for it. A dash stands for no claim.
 *
 *   SIZE FLOW CONDITIONAL TARGET CLOBBERS DST,SRC,ADDEND BASE,OFFSET,REG...
 *
 * The last lists the whole registers that it loads or stores, from OFFSET up.
 */
#include <stdio.h>
#include <stdlib.h>

#include "arch/arch_ops.h"
#include "arch/insn.h"

static const char *flow_name(const struct insn *insn)
{
	switch (insn->flow) {
	case FLOW_INVALID:
		return "invalid";
	case FLOW_JUMP:
		return "jump";
	case FLOW_CALL:
	case FLOW_MILLICODE_CALL:
		return "call";
	case FLOW_INDIRECT_JUMP:
	case FLOW_RETURN:
	case FLOW_TABLE:
	case FLOW_BRANCH_TABLE:
	case FLOW_OFFSET_TABLE:
	case FLOW_ADDRESS_TABLE:
		return "indirect_jump";
	case FLOW_INDIRECT_CALL:
		return "indirect_call";
	case FLOW_SYSCALL:
		return "syscall";
	case FLOW_TRAP:
		return "trap";
	default:
		return "next";
	}
}

static void print_effects(const struct insn *insn)
{
	bool moves = insn->op == OP_LOAD || insn->op == OP_STORE;

	if (insn->dst != NO_REG && (moves || insn->op == OP_ADD))
		printf(" %d,%d,%d", insn->dst, insn->src,
		       moves ? insn->adjust : insn->imm);
	else
		fputs(" -", stdout);
	if (!moves ||
	    (insn->reg == NO_REG && insn->reg2 == NO_REG && !insn->list)) {
		fputs(" -", stdout);
		return;
	}
	printf(" %d,%d", insn->src, insn->imm);
	if (insn->reg != NO_REG || insn->reg2 != NO_REG)
		printf(",%d", insn->reg);
	if (insn->reg2 != NO_REG)
		printf(",%d", insn->reg2);
	for (unsigned int list = insn->list; list; list &= list - 1)
		printf(",%d", __builtin_ctz(list) + 16 * insn->list_is_high);
}

int main(int argc, char **argv)
{
	const struct arch_ops *arch;
	struct code_reader *code;
	struct elf_file *elf;
	char line[32];

	if (argc != 2 || elf_file_from_path(argv[1], &elf) ||
	    !(arch = arch_ops_find(elf_file_info(elf)->isa)) ||
	    !arch->decoder) {
		fputs("usage: decode_dump ELF_FILE < ADDRESSES\n", stderr);
		return 2;
	}
	code = code_reader_new(elf, 0);
	while (fgets(line, sizeof(line), stdin)) {
		struct insn insn = insn_blank();

		arch->decoder->decode(code, strtoul(line, NULL, 16), &insn);
		printf("%d %s %d %u %u", insn.size, flow_name(&insn),
		       insn.condition != ALWAYS, insn.target, insn.clobbers);
		print_effects(&insn);
		putchar('\n');
	}
	code_reader_free(code);
	elf_file_free(elf);
	return 0;
}
