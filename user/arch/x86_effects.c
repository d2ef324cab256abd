// SPDX-License-Identifier: GPL-2.0-or-later
/* What x86-64 and i386 instructions do to control and to the frame. */
#include "arch/x86_effects.h"

#include "arch/x86_registers.h"

#define MAX_GOT_BYTES (1 << 20)

/* DWARF's number for a register. */
static uint8_t column(const struct x86_translation *t, uint8_t reg)
{
	static const uint8_t columns[8] = { RAX, RCX, RDX, RBX,
					    RSP, RBP, RSI, RDI };

	if (reg == X86_NO_REG)
		return NO_REG;
	return t->word == 8 && reg < 8 ? columns[reg] : reg;
}

/* Likewise, if the instruction works on all of the register. */
static uint8_t whole(const struct x86_translation *t, uint8_t reg)
{
	return t->from.operand_size == t->word ? column(t, reg) : NO_REG;
}

void x86_push(const struct x86_translation *t, uint8_t reg, int words)
{
	struct insn *insn = t->insn;

	insn_set(insn, OP_STORE, column(t, SP), column(t, SP),
		 (int64_t)-words * t->word);
	insn->reg = reg;
	insn->length = words * t->word;
	insn->adjust = (int16_t)insn->imm;
}

static void pop(const struct x86_translation *t, uint8_t reg, uint8_t base)
{
	struct insn *insn = t->insn;

	insn_set(insn, reg == column(t, SP) ? OP_NONE : OP_LOAD, column(t, SP),
		 column(t, base), 0);
	insn->clobbers |= REG_BIT(reg);
	insn->reg = reg;
	insn->length = t->word;
	insn->adjust = t->word;
}

static void transfer(const struct x86_translation *t, enum flow flow,
		     enum condition condition)
{
	t->insn->flow = flow;
	t->insn->condition = condition;
	t->insn->target = t->next + t->from.imm;
}

static void transfer_indirectly(const struct x86_translation *t, enum flow flow)
{
	const struct x86_encoding *from = &t->from;

	t->insn->flow = flow;
	t->insn->via = column(t, from->rm);
	if (from->is_absolute)
		t->insn->target =
			from->displacement + (t->word == 8 ? t->next : 0);
	/* An i386 PLT has the GOT in ebx. With -fno-plt, any register can. */
	if (t->word == 4 && from->length >= 6 && from->base != X86_NO_REG &&
	    (from->base == BX || flow == FLOW_INDIRECT_CALL) &&
	    from->displacement > -MAX_GOT_BYTES &&
	    from->displacement < MAX_GOT_BYTES) {
		t->insn->target = from->displacement;
		t->insn->target_in_got = true;
	}
}

void x86_return(const struct x86_translation *t, uint16_t argument_bytes)
{
	struct insn *insn = t->insn;

	insn->via = t->word == 8 ? RIP : EIP;
	insn->flow = argument_bytes && t->word == 8 ? FLOW_INVALID :
						      FLOW_RETURN;
	insn->target = argument_bytes;
	pop(t, insn->via, SP);
}

static void push_operand(const struct x86_translation *t)
{
	x86_push(t, column(t, t->from.rm), 1);
	if (t->from.base != X86_NO_REG && t->from.displacement == -t->word) {
		t->insn->pushes_word_below = true;
		t->insn->via = column(t, t->from.base);
	}
}

static bool translate_group_ff(const struct x86_translation *t)
{
	if (t->from.extension == 2)
		transfer_indirectly(t, FLOW_INDIRECT_CALL);
	else if (t->from.extension == 4)
		transfer_indirectly(t, FLOW_INDIRECT_JUMP);
	else if (t->from.extension == 6)
		push_operand(t);
	return t->from.extension >= 2;
}

/* False unless the instruction moves the pc, or the stack pointer unasked. */
static bool translate_stack_or_flow(const struct x86_translation *t)
{
	const struct x86_encoding *from = &t->from;
	unsigned int condition = from->opcode & 15;

	switch (from->opcode) {
	case 0x50 ... 0x57:
		x86_push(t, column(t, from->reg), 1);
		return true;
	case 0x06: /* segment registers, immediates and flags */
	case 0x0e:
	case 0x16:
	case 0x1e:
	case 0x68:
	case 0x6a:
	case 0x9c:
	case X86_0F | 0xa0:
	case X86_0F | 0xa8:
		x86_push(t, NO_REG, 1);
		return true;
	case 0x58 ... 0x5f:
		pop(t, column(t, from->reg), SP);
		return true;
	case 0x07:
	case 0x17:
	case 0x1f:
	case 0x8f:
	case 0x9d:
	case X86_0F | 0xa1:
	case X86_0F | 0xa9:
		pop(t, column(t, from->rm), SP);
		return true;
	case 0x60: /* pusha */
		x86_push(t, NO_REG, 8);
		return true;
	case 0x61: /* popa */
		t->insn->clobbers |= REG_BIT(EBP);
		insn_set(t->insn, OP_ADD, ESP, ESP, 32);
		return true;
	case 0xc9: /* leave */
		pop(t, column(t, BP), BP);
		return true;
	case 0xc2:
	case 0xc3:
		x86_return(t, from->imm);
		return true;
	case 0x70 ... 0x7f:
	case X86_0F + 0x80 ... X86_0F + 0x8f:
		transfer(t, FLOW_JUMP,
			 condition == 4 ? IF_EQUAL :
			 condition == 5 ? IF_NOT_EQUAL :
					  IF_OTHER);
		return true;
	case 0xc7:
		if (!from->extension)
			return false;
		/* fall through */
	case 0xe0 ... 0xe3: /* xbegin, loop and jcxz */
		transfer(t, FLOW_JUMP, IF_OTHER);
		return true;
	case 0xe8:
		transfer(t, FLOW_CALL, ALWAYS);
		return true;
	case 0xe9:
	case 0xeb:
		transfer(t, FLOW_JUMP, ALWAYS);
		return true;
	case 0xff:
		return translate_group_ff(t);
	default:
		return false;
	}
}

static void add(const struct x86_translation *t, uint8_t dst, uint8_t src,
		int64_t imm)
{
	if (whole(t, dst) == NO_REG || src == X86_NO_REG)
		return;
	insn_set(t->insn, OP_ADD, column(t, dst), column(t, src), imm);
}

static void store(const struct x86_translation *t, uint8_t reg)
{
	if (t->from.base == X86_NO_REG)
		return;
	insn_set(t->insn, OP_STORE, NO_REG, column(t, t->from.base),
		 t->from.displacement);
	t->insn->reg = whole(t, reg);
	t->insn->length = t->from.operand_size;
}

static void load(const struct x86_translation *t)
{
	const struct x86_encoding *from = &t->from;

	if (from->base == X86_NO_REG || whole(t, from->reg) == NO_REG)
		return;
	insn_set(t->insn, OP_LOAD, NO_REG, column(t, from->base),
		 from->displacement);
	t->insn->reg = column(t, from->reg);
	t->insn->length = t->word;
}

static void set_constant(const struct x86_translation *t, uint8_t reg,
			 int32_t imm)
{
	if (reg != X86_NO_REG && t->from.operand_size >= 4)
		insn_set(t->insn, OP_CONSTANT, column(t, reg), NO_REG, imm);
}

static void compare(const struct x86_translation *t, uint8_t left,
		    uint8_t right)
{
	insn_set(t->insn, OP_COMPARE, NO_REG, whole(t, left), -1);
	t->insn->reg = whole(t, right);
}

static void add_register(const struct x86_translation *t, enum op op)
{
	bool to_reg = t->from.opcode & 2;
	uint8_t dst = whole(t, to_reg ? t->from.reg : t->from.rm);
	uint8_t reg = whole(t, to_reg ? t->from.rm : t->from.reg);

	if (dst == NO_REG || reg == NO_REG)
		return;
	insn_set(t->insn, op, dst, dst, 0);
	t->insn->reg = reg;
}

static void translate_move(const struct x86_translation *t)
{
	const struct x86_encoding *from = &t->from;

	switch (from->opcode) {
	case 0x88:
	case 0x89:
		store(t, from->reg);
		add(t, from->rm, from->reg, 0);
		break;
	case 0x8b:
		load(t);
		add(t, from->reg, from->rm, 0);
		break;
	case 0x8d:
		add(t, from->reg, from->base, from->displacement);
		break;
	case 0xb0: /* A system call's number can go into al alone. */
		if (from->reg != AX)
			break;
		insn_set(t->insn, OP_INSERT, RAX, NO_REG, from->imm & 0xff);
		t->insn->target = 0xff;
		break;
	case 0xb8 ... 0xbf:
		set_constant(t, from->reg, from->imm);
		break;
	case 0xc6:
	case 0xc7:
		store(t, X86_NO_REG);
		set_constant(t, from->rm, from->imm);
		break;
	default:
		break;
	}
}

static void translate_arithmetic(const struct x86_translation *t)
{
	const struct x86_encoding *from = &t->from;
	int64_t imm = from->imm;

	switch (from->opcode) {
	case 0x01:
	case 0x03:
		add_register(t, OP_ADD_REG);
		break;
	case 0x29:
	case 0x2b:
		add_register(t, OP_SUB_REG);
		break;
	case 0x05:
	case 0x2d:
		add(t, AX, AX, from->opcode == 0x05 ? imm : -imm);
		break;
	case 0x31:
	case 0x33: /* xor */
		if (from->rm == from->reg)
			set_constant(t, from->reg, 0);
		break;
	case 0x39:
	case 0x3b:
		compare(t, from->rm, from->reg);
		break;
	case 0x40 ... 0x4f: /* inc, dec */
		add(t, from->reg, from->reg, from->opcode < 0x48 ? 1 : -1);
		break;
	case 0x81:
	case 0x83:
		if (from->extension == 7)
			compare(t, from->rm, X86_NO_REG);
		else if (from->extension == 0 || from->extension == 5)
			add(t, from->rm, from->rm,
			    from->extension ? -imm : imm);
		break;
	default:
		translate_move(t);
	}
}

void x86_system_call(const struct x86_translation *t)
{
	t->insn->flow = FLOW_SYSCALL;
	t->insn->clobbers = REG_BIT(RAX);
	if (t->from.opcode > X86_0F) /* syscall, sysenter */
		t->insn->clobbers |= REG_BIT(column(t, CX)) |
				     REG_BIT(t->word == 8 ? R11 : EDX);
}

static bool is_nop(const struct x86_translation *t)
{
	const struct x86_encoding *from = &t->from;
	const struct insn *insn = t->insn;

	/* For i386, assemblers pad with moves of a register to itself. */
	return (from->opcode == 0x90 && from->reg == AX) ||
	       from->opcode == (X86_0F | 0x1f) ||
	       (insn->op == OP_ADD && insn->dst == insn->src && !insn->imm &&
		t->word == 4 && insn->dst >= ESI);
}

void x86_translate(const struct x86_translation *t)
{
	const struct x86_encoding *from = &t->from;
	struct insn *insn = t->insn;

	insn->size = from->length;
	insn->flow = FLOW_NEXT;
	for (unsigned int left = from->writes; left; left &= left - 1)
		insn->clobbers |= REG_BIT(column(t, __builtin_ctz(left)));
	if (translate_stack_or_flow(t)) {
		/* These would move half a word, or cut the pc to 16 bits. */
		if (from->operand_size == 2)
			insn->flow = FLOW_INVALID;
		return;
	}
	switch (from->opcode) {
	case 0xcd:
		if ((uint8_t)from->imm == 0x80 && t->word == 4)
			x86_system_call(t);
		else
			insn->clobbers = REG_BIT(RAX);
		break;
	case X86_0F | 0x05:
	case X86_0F | 0x34:
		x86_system_call(t);
		break;
	case 0xcc: /* int3, hlt, ud2 and ud1 */
	case 0xf4:
	case X86_0F | 0x0b:
	case X86_0F | 0xb9:
		insn->flow = FLOW_TRAP;
		insn->padding = from->opcode == 0xcc;
		break;
	default:
		translate_arithmetic(t);
	}
	if (is_nop(t)) {
		insn->op = OP_NONE;
		insn->dst = insn->src = NO_REG;
		insn->clobbers = 0;
		insn->padding = !from->repeat; /* pause */
	}
}
