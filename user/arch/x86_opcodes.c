// SPDX-License-Identifier: GPL-2.0-or-later
/* The opcode maps of Intel's and AMD's manuals, up to AVX-512 and AMX. */
#include "arch/x86_opcodes.h"

#define RM (MODRM | TO_RM)
#define REG (MODRM | TO_REG)
#define BOTH (MODRM | TO_RM | TO_REG)
#define STRING (TO_SI | TO_DI | TO_CX)

/* clang-format off */
#define ARITHMETIC(at)						\
	[(at)] = RM | BYTES, RM, REG | BYTES, REG,		\
	IMM8 | BYTES | TO_AX, IMM32 | TO_AX

static const uint16_t one_byte[256] = {
	ARITHMETIC(0x00), ONLY_32, ONLY_32,	/* add; push and pop es */
	ARITHMETIC(0x08), ONLY_32,		/* or; push cs */
	ARITHMETIC(0x10), ONLY_32, ONLY_32,	/* adc; push and pop ss */
	ARITHMETIC(0x18), ONLY_32, ONLY_32,	/* sbb; push and pop ds */
	ARITHMETIC(0x20), 0, ONLY_32 | TO_AX,	/* and; daa */
	ARITHMETIC(0x28), 0, ONLY_32 | TO_AX,	/* sub; das */
	ARITHMETIC(0x30), 0, ONLY_32 | TO_AX,	/* xor; aaa */
	[0x38] = MODRM | BYTES, MODRM, MODRM | BYTES, MODRM,	/* cmp */
	[0x3c] = IMM8, IMM32, 0, ONLY_32 | TO_AX,		/* cmp; aas */
	[0x40 ... 0x4f] = ONLY_32 | TO_REG,	/* inc, dec */
	[0x50 ... 0x57] = KNOWN,		/* push */
	[0x58 ... 0x5f] = TO_REG,		/* pop */
	[0x60] = ONLY_32,			/* pusha */
	[0x61] = ONLY_32 | TO_AX | TO_DX | TO_BX | STRING,	/* popa */
	[0x63] = REG,				/* movsxd */
	[0x68] = IMM32, REG | IMM32, IMM8, REG | IMM8,		/* push, imul */
	[0x6c ... 0x6d] = TO_DI | TO_CX,	/* ins */
	[0x6e ... 0x6f] = TO_SI | TO_CX,	/* outs */
	[0x70 ... 0x7f] = IMM8,			/* jcc */
	[0x80] = RM | BYTES | IMM8, RM | IMM32, 0, RM | IMM8,	/* arithmetic */
	[0x84] = MODRM, MODRM, BOTH | BYTES, BOTH,	/* test, xchg */
	[0x88] = RM | BYTES, RM, REG | BYTES, REG,		/* mov */
	[0x8c] = RM, REG, MODRM, RM,		/* mov, lea, mov, pop */
	[0x90 ... 0x97] = TO_REG | TO_AX,	/* xchg */
	[0x98] = TO_AX, TO_DX,			/* cbw, cwd */
	[0x9b ... 0x9e] = KNOWN, TO_AX,		/* wait, and the flags */
	[0xa0] = TO_AX, TO_AX, KNOWN, KNOWN,	/* mov, with a whole address */
	[0xa4 ... 0xa7] = STRING, IMM8, IMM32,	/* movs, cmps; test */
	[0xaa ... 0xab] = TO_DI | TO_CX,	/* stos */
	[0xac ... 0xad] = TO_SI | TO_CX | TO_AX,		/* lods */
	[0xae ... 0xaf] = TO_DI | TO_CX,	/* scas */
	[0xb0 ... 0xb7] = TO_REG | BYTES | IMM8,		/* mov */
	[0xb8 ... 0xbf] = TO_REG | IMM32,
	[0xc0] = RM | BYTES | IMM8, RM | IMM8, IMM16, KNOWN,	/* shifts; ret */
	[0xc6] = RM | BYTES | IMM8, RM | IMM32,	/* mov */
	[0xc9] = KNOWN,				/* leave */
	[0xcc] = KNOWN, IMM8,			/* int3, int */
	[0xd0] = RM | BYTES, RM, RM | BYTES, RM,		/* shifts */
	[0xd7] = TO_AX,				/* xlat */
	[0xd8 ... 0xdf] = MODRM,		/* x87 */
	[0xe0 ... 0xe2] = IMM8 | TO_CX, IMM8,	/* loop; jcxz */
	[0xe4] = IMM8 | TO_AX, IMM8 | TO_AX, IMM8, IMM8,	/* in, out */
	[0xe8] = IMM32, IMM32, 0, IMM8,		/* call, jmp */
	[0xec] = TO_AX, TO_AX, KNOWN, KNOWN,	/* in, out */
	[0xf4] = KNOWN, KNOWN, RM | BYTES, RM,	/* hlt, cmc; not, mul, ... */
	[0xf8 ... 0xfd] = KNOWN,		/* the flags */
	[0xfe] = RM | BYTES, RM,		/* inc, dec, call, jmp, push */
};

/* After 0f. Those without a name are MMX and SSE. */
static const uint16_t two_bytes[256] = {
	[0x00] = RM,				/* sldt, str */
	[0x01] = MODRM | TO_AX | TO_CX | TO_DX,	/* xgetbv, rdtscp, ... */
	[0x02] = REG, REG, 0, KNOWN,		/* lar, lsl; syscall */
	[0x0b] = KNOWN,				/* ud2 */
	[0x0d] = MODRM, KNOWN, MODRM | IMM8,	/* prefetchw; 3DNow! */
	[0x10 ... 0x1f] = MODRM,		/* also hints and nop */
	[0x28 ... 0x2f] = MODRM,
	[0x31] = TO_AX | TO_DX, 0, TO_AX | TO_DX,		/* rdtsc, rdpmc */
	[0x34] = KNOWN,				/* sysenter */
	[0x40 ... 0x50] = REG,			/* cmov; movmskps */
	[0x51 ... 0x6f] = MODRM,
	[0x70 ... 0x73] = MODRM | IMM8,
	[0x74 ... 0x76] = MODRM, KNOWN,		/* also emms */
	[0x78] = MODRM | IMM16,			/* SSE4a */
	[0x79 ... 0x7f] = MODRM,
	[0x80 ... 0x8f] = IMM32,		/* jcc */
	[0x90 ... 0x9f] = RM | BYTES,		/* setcc */
	[0xa0] = KNOWN, KNOWN,			/* push and pop fs */
	[0xa2] = TO_AX | TO_BX | TO_CX | TO_DX,	/* cpuid */
	[0xa3] = MODRM, RM | IMM8, RM,		/* bt; shld */
	[0xa6 ... 0xa7] = MODRM | STRING | TO_AX,		/* PadLock */
	[0xa8] = KNOWN, KNOWN,			/* push and pop gs */
	[0xab] = RM, RM | IMM8, RM,		/* bts; shrd */
	[0xae] = MODRM, REG,			/* fences, xsave, ...; imul */
	[0xb0] = RM | BYTES | TO_AX, RM | TO_AX, 0, RM,	/* cmpxchg; btr */
	[0xb6] = REG, REG, REG, MODRM,		/* movzx; popcnt; ud1 */
	[0xba] = RM | IMM8, RM,			/* bt, bts, btr, btc */
	[0xbc ... 0xbf] = REG,			/* bsf, bsr; movsx */
	[0xc0] = BOTH | BYTES, BOTH,	/* xadd */
	[0xc2] = MODRM | IMM8, MODRM, MODRM | IMM8, REG | IMM8, MODRM | IMM8,
	[0xc7] = RM | TO_AX | TO_DX,		/* cmpxchg8b; rdrand */
	[0xc8 ... 0xcf] = TO_REG,		/* bswap */
	[0xd0 ... 0xd6] = MODRM, REG,		/* also pmovmskb */
	[0xd8 ... 0xfe] = MODRM,
};
/* clang-format on */

/* Many opcodes have another one in the reg field. */
static unsigned int one_byte_form(const struct x86_opcode *opcode)
{
	unsigned int form = one_byte[opcode->byte];
	unsigned int extension = opcode->modrm >> 3 & 7;

	switch (opcode->byte) {
	case 0x80:
	case 0x81:
	case 0x83: /* cmp */
		return extension == 7 ? form & ~TO_RM : form;
	case 0x8d:
		return opcode->modrm < 0xc0 ? form : 0;
	case 0xc6:
	case 0xc7:
		if (opcode->modrm == 0xf8) /* xabort, xbegin */
			return (form & ~TO_RM) | TO_AX;
		/* fall through */
	case 0x8f:
		return extension ? 0 : form;
	case 0xdf: /* fnstsw */
		return opcode->modrm == 0xe0 ? form | TO_AX : form;
	case 0xf6:
	case 0xf7:
		if (extension < 2) /* test */
			return MODRM | (form & BYTES ? IMM8 : IMM32);
		return extension < 4 ? form : MODRM | TO_AX | TO_DX;
	case 0xfe:
		return extension < 2 ? form : 0;
	case 0xff: /* The odd ones of the rest are far transfers. */
		return extension < 2 ? form : extension & 1 ? 0 : MODRM;
	default:
		return form;
	}
}

static unsigned int two_byte_form(const struct x86_opcode *opcode)
{
	unsigned int form = two_bytes[opcode->byte];
	unsigned int extension = opcode->modrm >> 3 & 7;
	bool is_f3 = opcode->prefix == 0xf3;

	switch (opcode->byte) {
	case 0x01: /* smsw */
		return extension == 4 ? RM : form;
	case 0x1e: /* rdssp */
		return is_f3 && extension == 1 ? RM : form;
	case 0x2c:
	case 0x2d: /* cvtss2si, cvtsd2si */
		return opcode->prefix >= 0xf2 ? REG : form;
	case 0x78:
		return opcode->prefix ? form : 0;
	case 0x7e: /* movd */
		return is_f3 ? form : RM;
	case 0xae: /* rdfsbase */
		return is_f3 && extension < 2 ? RM : form;
	case 0xba: /* bt */
		return extension == 4 ? form & ~TO_RM : form;
	default:
		return form;
	}
}

/* In this map, VEX and EVEX give new meanings to what is not SSE. */
static unsigned int vector_form(const struct x86_opcode *opcode)
{
	switch (opcode->byte) {
	case 0x10 ... 0x17:
	case 0x28 ... 0x2f:
	case 0x50 ... 0x77:
	case 0x7a ... 0x7f:
	case 0xc2:
	case 0xc4 ... 0xc6:
	case 0xd0 ... 0xfe:
		return two_byte_form(opcode);
	case 0x78:
	case 0x79: /* vcvtss2usi, vcvtsd2usi */
		return opcode->prefix >= 0xf2 ? REG : MODRM;
	case 0x93: /* kmov */
		return REG;
	case 0x41 ... 0x4b: /* masks */
	case 0x90 ... 0x92:
	case 0x98 ... 0x99:
	case 0xae: /* vldmxcsr */
		return MODRM;
	default:
		return 0;
	}
}

static unsigned int form_after_0f38(const struct x86_opcode *opcode)
{
	uint8_t byte = opcode->byte;

	if (!opcode->is_vector) /* movbe, crc32, adcx, encodekey */
		return byte == 0xf0 || byte == 0xf6 || (byte | 1) == 0xfb ||
				       (byte == 0xf1 &&
					opcode->prefix == 0xf2) ?
			       REG :
			       MODRM;
	if (byte == 0xf3) /* blsr and its kin */
		return MODRM | TO_VVVV;
	if (byte == 0xf6) /* mulx */
		return REG | TO_VVVV;
	return byte >= 0xe0 ? REG : MODRM; /* cmpccxadd, and the rest of BMI */
}

static unsigned int form_after_0f3a(const struct x86_opcode *opcode)
{
	switch (opcode->byte) {
	case 0x14 ... 0x17: /* pextrb and its kin */
		return RM | IMM8;
	case 0x61:
	case 0x63: /* pcmpestri, pcmpistri */
		return MODRM | IMM8 | TO_CX;
	case 0xf0: /* rorx */
		return REG | IMM8;
	default:
		return MODRM | IMM8;
	}
}

unsigned int x86_opcode_form(const struct x86_opcode *opcode)
{
	uint8_t byte = opcode->byte;

	switch (opcode->map) {
	case 0:
		return opcode->is_vector ? 0 : one_byte_form(opcode);
	case 1:
		return opcode->is_vector ? vector_form(opcode) :
					   two_byte_form(opcode);
	case 2:
		return form_after_0f38(opcode);
	case 3:
		return form_after_0f3a(opcode);
	case 5: /* Half precision has its conversions where map 1 does. */
		return (byte | 1) == 0x2d || (byte | 1) == 0x79 ||
				       byte == 0x7e ?
			       vector_form(opcode) :
			       MODRM;
	case 6:
		return MODRM;
	case 8: /* XOP */
		return MODRM | IMM8;
	case 9: /* XOP, less TBM and LWP */
		return byte >= 0x80 ? MODRM : 0;
	default:
		return 0;
	}
}
