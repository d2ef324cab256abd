// SPDX-License-Identifier: GPL-2.0-or-later
/* What x86-64 instructions do to control and to the frame. */
#if WITH_CAPSTONE
#include "arch/capstone_decoder.h"
#include "arch/x86_registers.h"

#define MAX_LENGTH 15
#define NAMES(number, a, b, c, d)                                   \
	[X86_REG_##a] = (number) + 1, [X86_REG_##b] = (number) + 1, \
	[X86_REG_##c] = (number) + 1, [X86_REG_##d] = (number) + 1
#define NUMBERED(n) NAMES(n, R##n, R##n##D, R##n##W, R##n##B)

/* The DWARF number plus one. */
static const uint8_t numbers[X86_REG_ENDING] = {
	NAMES(RAX, RAX, EAX, AX, AL),
	NAMES(RDX, RDX, EDX, DX, DL),
	NAMES(RCX, RCX, ECX, CX, CL),
	NAMES(RBX, RBX, EBX, BX, BL),
	NAMES(RSI, RSI, ESI, SI, SIL),
	NAMES(RDI, RDI, EDI, DI, DIL),
	NAMES(RBP, RBP, EBP, BP, BPL),
	NAMES(RSP, RSP, ESP, SP, SPL),
	NUMBERED(8),
	NUMBERED(9),
	NUMBERED(10),
	NUMBERED(11),
	NUMBERED(12),
	NUMBERED(13),
	NUMBERED(14),
	NUMBERED(15),
	[X86_REG_AH] = RAX + 1,
	[X86_REG_DH] = RDX + 1,
	[X86_REG_CH] = RCX + 1,
	[X86_REG_BH] = RBX + 1,
};

static uint8_t number_of(unsigned int reg)
{
	return reg < X86_REG_ENDING ? numbers[reg] - 1 : NO_REG;
}

static uint8_t any_reg(const cs_x86_op *op)
{
	return op->type == X86_OP_REG ? number_of(op->reg) : NO_REG;
}

static uint8_t whole_reg(const cs_x86_op *op)
{
	return op->size == 8 ? any_reg(op) : NO_REG;
}

/* The register of an operand that is a register plus a displacement. */
static uint8_t base_of(const cs_x86_op *op)
{
	if (op->type != X86_OP_MEM || op->mem.index != X86_REG_INVALID ||
	    op->mem.segment != X86_REG_INVALID)
		return NO_REG;
	return number_of(op->mem.base);
}

static uint32_t written(const cs_insn *from)
{
	const cs_detail *detail = from->detail;
	uint32_t mask = 0;

	for (int i = 0; i < detail->regs_write_count; i++)
		mask |= REG_BIT(number_of(detail->regs_write[i]));
	for (int i = 0; i < detail->x86.op_count; i++) {
		const cs_x86_op *op = &detail->x86.operands[i];

		/* Capstone leaves some operands' access out. */
		if ((op->access & CS_AC_WRITE) || (!i && !op->access))
			mask |= REG_BIT(any_reg(op));
	}
	return mask;
}

static void push(struct insn *insn, uint8_t reg)
{
	insn->clobbers = 0;
	insn_set(insn, OP_STORE, RSP, RSP, -8);
	insn->reg = reg;
	insn->length = 8;
	insn->adjust = -8;
}

static void pop(struct insn *insn, uint8_t reg, uint8_t base)
{
	insn_set(insn, OP_LOAD, RSP, base, 0);
	insn->clobbers |= REG_BIT(reg);
	insn->reg = reg;
	insn->length = 8;
	insn->adjust = 8;
}

static void move(const cs_x86_op *to, const cs_x86_op *from, struct insn *insn)
{
	if (base_of(to) != NO_REG) {
		insn_set(insn, OP_STORE, NO_REG, base_of(to), to->mem.disp);
		insn->reg = whole_reg(from);
		insn->length = to->size;
	} else if (base_of(from) != NO_REG && whole_reg(to) != NO_REG) {
		insn_set(insn, OP_LOAD, NO_REG, base_of(from), from->mem.disp);
		insn->reg = whole_reg(to);
		insn->length = 8;
	} else if (whole_reg(to) != NO_REG && whole_reg(from) != NO_REG) {
		insn_set(insn, OP_ADD, whole_reg(to), whole_reg(from), 0);
	} else if (from->type != X86_OP_IMM || any_reg(to) == NO_REG) {
		return;
	} else if (to->size >= 4) {
		insn_set(insn, OP_CONSTANT, any_reg(to), NO_REG, from->imm);
	} else if (to->reg == X86_REG_AL) {
		insn_set(insn, OP_INSERT, RAX, NO_REG, from->imm & 0xff);
		insn->target = 0xff;
	}
}

static void add(const cs_x86_op *ops, bool negate, struct insn *insn)
{
	uint8_t reg = whole_reg(&ops[0]);

	if (reg == NO_REG)
		return;
	if (ops[1].type == X86_OP_IMM) {
		int64_t imm = (int32_t)ops[1].imm;

		insn_set(insn, OP_ADD, reg, reg, negate ? -imm : imm);
	} else if (whole_reg(&ops[1]) != NO_REG) {
		insn_set(insn, negate ? OP_SUB_REG : OP_ADD_REG, reg, reg, 0);
		insn->reg = whole_reg(&ops[1]);
	}
}

static void transfer(const cs_insn *from, enum flow direct, enum flow indirect,
		     struct insn *insn)
{
	const cs_x86_op *op = &from->detail->x86.operands[0];

	insn->clobbers &= ~REG_BIT(RSP);
	insn->flow = op->type == X86_OP_IMM ? direct : indirect;
	insn->via = any_reg(op);
	if (op->type == X86_OP_IMM)
		insn->target = op->imm;
	else if (op->type == X86_OP_MEM && op->mem.base == X86_REG_RIP)
		insn->target = from->address + from->size + op->mem.disp;
}

static bool is_branch(const cs_insn *from)
{
	const cs_detail *detail = from->detail;

	return memchr(detail->groups, X86_GRP_JUMP, detail->groups_count) ||
	       from->id == X86_INS_LOOP || from->id == X86_INS_LOOPE ||
	       from->id == X86_INS_LOOPNE || from->id == X86_INS_XBEGIN;
}

static bool translate_flow(const cs_insn *from, struct insn *insn)
{
	switch (from->id) {
	case X86_INS_CALL:
		transfer(from, FLOW_CALL, FLOW_INDIRECT_CALL, insn);
		return true;
	case X86_INS_JMP:
		transfer(from, FLOW_JUMP, FLOW_INDIRECT_JUMP, insn);
		return true;
	case X86_INS_RET:
		pop(insn, RIP, RSP);
		insn->flow = from->detail->x86.op_count ? FLOW_INVALID :
							  FLOW_RETURN;
		insn->via = RIP;
		return true;
	case X86_INS_SYSCALL:
		insn->flow = FLOW_SYSCALL;
		insn->clobbers = REG_BIT(RAX) | REG_BIT(RCX) | REG_BIT(R11);
		return true;
	case X86_INS_INT3:
	case X86_INS_HLT:
	case X86_INS_UD2:
	case X86_INS_UD2B:
		insn->flow = FLOW_TRAP;
		insn->padding = from->id == X86_INS_INT3;
		return true;
	case X86_INS_LCALL:
	case X86_INS_LJMP:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
	case X86_INS_IRET:
	case X86_INS_IRETD:
	case X86_INS_IRETQ:
	case X86_INS_ENTER:
		insn->flow = FLOW_INVALID;
		return true;
	default:
		if (!is_branch(from))
			return false;
		transfer(from, FLOW_JUMP, FLOW_INVALID, insn);
		insn->condition = from->id == X86_INS_JE  ? IF_EQUAL :
				  from->id == X86_INS_JNE ? IF_NOT_EQUAL :
							    IF_OTHER;
		return true;
	}
}

static void translate(const cs_insn *from, struct insn *insn)
{
	const cs_x86 *x86 = &from->detail->x86;
	const cs_x86_op *ops = x86->operands;

	insn->clobbers = written(from);
	if (translate_flow(from, insn))
		return;
	switch (from->id) {
	case X86_INS_NOP:
		insn->clobbers = 0;
		insn->padding = true;
		break;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		push(insn, whole_reg(&ops[0]));
		break;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		pop(insn, whole_reg(&ops[0]), RSP);
		if (insn->reg == RSP)
			insn->op = OP_NONE;
		break;
	case X86_INS_LEAVE:
		pop(insn, RBP, RBP);
		break;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
		move(&ops[0], &ops[1], insn);
		break;
	case X86_INS_LEA:
		if (whole_reg(&ops[0]) != NO_REG && base_of(&ops[1]) != NO_REG)
			insn_set(insn, OP_ADD, whole_reg(&ops[0]),
				 base_of(&ops[1]), ops[1].mem.disp);
		break;
	case X86_INS_ADD:
	case X86_INS_SUB:
		add(ops, from->id == X86_INS_SUB, insn);
		break;
	case X86_INS_XOR:
		if (any_reg(&ops[0]) != NO_REG && ops[0].size >= 4 &&
		    any_reg(&ops[0]) == any_reg(&ops[1]))
			insn_set(insn, OP_CONSTANT, any_reg(&ops[0]), NO_REG,
				 0);
		break;
	case X86_INS_CMP:
		insn->clobbers = 0;
		insn_set(insn, OP_COMPARE, NO_REG, whole_reg(&ops[0]), -1);
		insn->reg = whole_reg(&ops[1]);
		break;
	case X86_INS_TEST:
		insn->clobbers = 0;
		break;
	default:
		break;
	}
}

/* The bytes of a ModRM byte and of the address that it introduces. */
static size_t modrm_length(const uint8_t *modrm)
{
	unsigned int mod = modrm[0] >> 6, base = modrm[0] & 7;
	size_t length = 1;

	if (mod == 3)
		return length;
	if (base == 4)
		base = modrm[length++] & 7;
	if (mod == 1)
		return length + 1;
	return length + (mod == 2 || base == 5 ? 4 : 0);
}

/* Whether a vector instruction's reg or rm field may name a general register. */
static bool writes_general(unsigned int map, uint8_t opcode)
{
	static const uint8_t first[] = { 0x2c, 0x2d, 0x50, 0x78, 0x79,
					 0x7e, 0x93, 0xc5, 0xd7 };

	if (map == 2)
		return opcode >= 0xe0;
	if (map == 3)
		return (opcode >= 0x14 && opcode <= 0x17) || opcode == 0xf0;
	return memchr(first, opcode, sizeof(first));
}

/*
 * Capstone 4 lacks much of AVX-512, and gets the length of some of the rest
 * wrong. No VEX or EVEX instruction branches, and few touch our registers.
 */
static void measure_vector(const uint8_t *bytes, struct insn *insn)
{
	static const uint8_t by_encoding[8] = { RAX, RCX, RDX, RBX,
						RSP, RBP, RSI, RDI };
	size_t prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : 4;
	unsigned int map = prefix == 2 ? 1 : bytes[1] & (prefix == 3 ? 31 : 7);
	uint8_t opcode = bytes[prefix], modrm = bytes[prefix + 1];
	bool to_rm = map == 3 ? opcode != 0xf0 : opcode == 0x7e;
	unsigned int reg = (to_rm ? modrm : modrm >> 3) & 7;
	bool high = to_rm ? prefix > 2 && !(bytes[1] & 0x20) :
			    !(bytes[1] & 0x80);

	if (!map || map == 4 || map > 6)
		return;
	insn->flow = FLOW_NEXT;
	insn->size = prefix + 1 + modrm_length(bytes + prefix + 1);
	if (map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 ||
				      (opcode >= 0xc2 && opcode <= 0xc6))))
		insn->size++;
	if (writes_general(map, opcode) && (!to_rm || modrm >= 0xc0))
		insn->clobbers = REG_BIT(high ? reg + 8 : by_encoding[reg]) &
				 ~REG_BIT(RSP);
}

/* The shadow stack's instructions, which Capstone 4 lacks too. */
static void measure_shadow_stack(const uint8_t *bytes, struct insn *insn)
{
	size_t at = (bytes[1] & 0xf0) == 0x40 ? 2 : 1;

	if (bytes[0] != 0xf3 || bytes[at] != 0x0f ||
	    (bytes[at + 1] != 0x1e && bytes[at + 1] != 0xae &&
	     bytes[at + 1] != 0x01))
		return;
	insn->flow = FLOW_NEXT;
	insn->size = at + 2 + modrm_length(bytes + at + 2);
}

/*
 * A retpoline calls over a loop that traps speculation, only to overwrite or
 * drop the address that the call pushed.
 */
static void see_through_retpoline(struct code_reader *code, uint32_t address,
				  struct insn *insn)
{
	static const uint8_t trap[] = {
		0xf3, 0x90, 0x0f, 0xae, 0xe8, 0xeb, 0xf9
	};
	bool is_call = insn->flow == FLOW_CALL;
	uint32_t at = is_call ? address + insn->size :
				address - 4 - sizeof(trap);
	uint8_t bytes[sizeof(trap)];

	if (code_reader_read(code, at, bytes, sizeof(bytes)) != sizeof(bytes) ||
	    memcmp(bytes, trap, sizeof(trap)) != 0)
		return;
	insn->flow = is_call ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	if (is_call)
		push(insn, NO_REG);
}

static void decode(struct code_reader *code, uint32_t address,
		   struct insn *insn)
{
	uint8_t bytes[MAX_LENGTH] = { 0 };
	size_t size = code_reader_read(code, address, bytes, sizeof(bytes));

	if (size && !bytes[0] && !bytes[1]) {
		/* The linker's fill, which no compiler means as an addition. */
		insn->size = 1;
		insn->padding = true;
		return;
	}
	if (bytes[0] != 0x62 && capstone_decode(DIALECT_X86_64, bytes, size,
						address, translate, insn)) {
		if (insn->flow == FLOW_CALL || insn->flow == FLOW_RETURN)
			see_through_retpoline(code, address, insn);
		return;
	}
	if (bytes[0] == 0x62 || bytes[0] == 0xc4 || bytes[0] == 0xc5)
		measure_vector(bytes, insn);
	else
		measure_shadow_stack(bytes, insn);
	if (insn->size > size)
		insn->flow = FLOW_INVALID;
}

const struct insn_decoder x86_64_decoder = {
	.word_size = 8,
	.code_align = 1,
	.call_pushes = true,
	.sp = RSP,
	.ra = RIP,
	.frame_pointers = { RBP, NO_REG },
	.preserved = { RIP, RBP, RBX, 12, 13, 14, 15 },
	.nr_preserved = 7,
	.syscall_reg = RAX,
	.clone_stack_reg = RSI,
	.nr_clone = 56,
	.nr_exit = 60,
	.nr_sigreturn = 15,
	.nr_rt_sigreturn = 15,
	.decode = decode,
};
#endif
