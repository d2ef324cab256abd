// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads an x86 instruction's prefixes, opcode, address and immediate. */
#include "arch/x86_encoding.h"

#include "arch/bit_fields.h"
#include "arch/x86_opcodes.h"

#define REX 0x40
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

struct reader {
	const uint8_t *next;
	bool is_64bit;
	bool short_operands, short_addresses, has_segment;
	uint8_t rex, vvvv;
	struct x86_opcode opcode;
};

static int32_t read_signed(struct reader *in, unsigned int size)
{
	uint32_t value = 0;

	for (unsigned int i = 0; i < size && i < 4; i++)
		value |= (uint32_t)in->next[i] << 8 * i;
	in->next += size;
	return size == 1 ? (int8_t)value : (int32_t)value;
}

static void read_prefixes(struct reader *in, struct x86_encoding *out)
{
	for (int i = 0; i < X86_MAX_LENGTH; i++, in->next++) {
		uint8_t byte = *in->next;
		bool is_rex = in->is_64bit && (byte & 0xf0) == REX;

		if (byte == 0x66)
			in->short_operands = true;
		else if (byte == 0x67)
			in->short_addresses = true;
		else if ((byte | 1) == 0x65) /* fs, gs */
			in->has_segment = true;
		else if ((byte | 1) == 0xf3)
			out->repeat = byte;
		else if (!is_rex && byte != 0xf0 && (byte & 0xe7) != 0x26)
			return; /* not lock, nor a segment that starts at 0 */
		/* Only the last prefix can be a REX. */
		in->rex = is_rex ? byte : 0;
	}
}

/* These reuse opcodes, with a ModRM byte that the old meaning cannot have. */
static bool has_vector_prefix(const struct reader *in)
{
	uint8_t first = in->next[0], second = in->next[1];

	if (first == 0x8f)
		return field(second, 0, 5) >= 8;
	return (first == 0xc4 || first == 0xc5 || first == 0x62) &&
	       (in->is_64bit || second >= 0xc0);
}

static void read_vector_prefix(struct reader *in)
{
	static const uint8_t prefixes[4] = { 0, 0x66, 0xf3, 0xf2 };
	uint8_t first = in->next[0], second = in->next[1];
	bool is_short = first == 0xc5, is_evex = first == 0x62;
	uint8_t third = is_short ? second : in->next[2];

	in->opcode.is_vector = true;
	in->opcode.map = is_short ? 1 : second & (is_evex ? 15 : 31);
	/* Only XOP has the maps from 8 on. In EVEX, that bit is APX's. */
	if (in->opcode.map >= 8 && first != 0x8f)
		in->opcode.map = 0;
	in->opcode.prefix = prefixes[third & 3];
	in->vvvv = field(~third, 3, 4) & (in->is_64bit ? 15 : 7);
	if (in->is_64bit)
		in->rex = REX | (field(~second, 5, 3) & (is_short ? REX_R : 7));
	in->next += is_short ? 2 : is_evex ? 4 : 3;
}

static void read_opcode(struct reader *in, struct x86_encoding *out)
{
	struct x86_opcode *opcode = &in->opcode;

	opcode->prefix = out->repeat ?: in->short_operands ? 0x66 : 0;
	if (has_vector_prefix(in)) {
		read_vector_prefix(in);
	} else if (*in->next == 0x0f) {
		opcode->map = in->next[1] == 0x38 ? 2 :
			      in->next[1] == 0x3a ? 3 :
						    1;
		in->next += opcode->map == 1 ? 1 : 2;
	}
	opcode->byte = *in->next++;
	opcode->modrm = *in->next;
	out->opcode = opcode->is_vector || opcode->map > 1 ?
			      X86_OTHER_MAP :
			      opcode->map * X86_0F + opcode->byte;
}

static uint8_t extended(const struct reader *in, unsigned int number,
			uint8_t rex_bit)
{
	return (number & 7) | (in->rex & rex_bit ? 8 : 0);
}

static void read_modrm(struct reader *in, struct x86_encoding *out)
{
	unsigned int modrm = *in->next++, mod = modrm >> 6, base = modrm & 7;
	bool is_plain = !in->short_addresses && !in->has_segment;

	out->extension = field(modrm, 3, 3);
	out->reg = extended(in, out->extension, REX_R);
	if (mod == 3) {
		out->rm = extended(in, base, REX_B);
		return;
	}
	if (in->short_addresses && !in->is_64bit) {
		in->next += !mod && base == 6 ? 2 : mod;
		return;
	}
	out->is_absolute = is_plain && !mod && base == BP;
	if (base == SP) {
		unsigned int sib = *in->next++;

		is_plain &= extended(in, sib >> 3, REX_X) == SP; /* no index */
		base = sib & 7;
	}
	if (mod == 2 || (!mod && base == BP))
		out->displacement = read_signed(in, 4);
	else if (mod)
		out->displacement = read_signed(in, 1);
	if (is_plain && (mod || base != BP))
		out->base = extended(in, base, REX_B);
}

static unsigned int immediate_size(const struct reader *in, unsigned int form,
				   const struct x86_encoding *out)
{
	if ((out->opcode & ~3) == 0xa0)
		return (in->is_64bit ? 8 : 4) >> in->short_addresses;
	if ((out->opcode & ~7) == 0xb8)
		return out->operand_size;
	if (form & IMM32)
		return out->operand_size == 2 ? 2 : 4;
	return form & IMM16 ? 2 : form & IMM8 ? 1 : 0;
}

static unsigned int bit_of(const struct reader *in, unsigned int form,
			   uint8_t reg)
{
	if (reg == X86_NO_REG)
		return 0;
	/* With no REX, 4 to 7 are ah, ch, dh and bh. */
	return 1u << ((form & BYTES) && !in->rex ? reg & 3 : reg);
}

static unsigned int written(const struct reader *in, unsigned int form,
			    const struct x86_encoding *out)
{
	unsigned int unnamed = form / TO_AX;

	return (unnamed & 15) | unnamed >> 4 << SI |
	       (form & TO_RM ? bit_of(in, form, out->rm) : 0) |
	       (form & TO_REG ? bit_of(in, form, out->reg) : 0) |
	       (form & TO_VVVV ? 1u << in->vvvv : 0);
}

bool x86_split(const uint8_t *bytes, size_t size, bool is_64bit,
	       struct x86_encoding *out)
{
	struct reader in = { .next = bytes, .is_64bit = is_64bit };
	unsigned int form;

	*out = (struct x86_encoding){ .rm = X86_NO_REG, .base = X86_NO_REG };
	read_prefixes(&in, out);
	read_opcode(&in, out);
	form = x86_opcode_form(&in.opcode);
	if (!form || (is_64bit ? form & ONLY_32 : out->opcode == 0x63))
		return false;
	out->operand_size = form & BYTES      ? 1 :
			    in.rex & REX_W    ? 8 :
			    in.short_operands ? 2 :
						4;
	if (form & MODRM)
		read_modrm(&in, out);
	else
		out->reg = extended(&in, in.opcode.byte, REX_B);
	out->imm = read_signed(&in, immediate_size(&in, form, out));
	out->writes = written(&in, form, out);
	out->length = in.next - bytes;
	return out->length <= size && out->length <= X86_MAX_LENGTH;
}
