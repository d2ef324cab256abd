// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows the branches of V8's builtins. The general analysis fits them badly, as
 * callees pop their arguments and return addresses move. But a builtin passes such
 * arguments from a frame record, so what matters is where that exists.
 */
#include "cfi/providers/v8_frames.h"

#include "arch/x86_registers.h"

#define INT3 0xcc
#define WORD 8
#define DECODES_PER_BYTE 4

struct analysis {
	const struct insn_decoder *decoder;
	struct code_reader *code;
	uint32_t start, size;
	long budget;
	/* One for each byte. */
	uint8_t *bytes, *frames, *lengths;
	uint32_t *run_of; /* which run reached it */

	/* A run follows all paths from one guess. */
	uint32_t run;
	VEC(uint32_t) reached, pending;
	bool is_contradicted, makes_frame, leaves_frame;
};

static bool may_start_builtin(const struct analysis *self, uint32_t at)
{
	return !at || (!((self->start + at) % V8_ALIGNMENT) &&
		       self->bytes[at - 1] == INT3);
}

static bool is_move(const struct insn *insn, uint8_t to, uint8_t from)
{
	return insn->op == OP_ADD && insn->dst == to && insn->src == from &&
	       !insn->imm;
}

static bool is_framed(unsigned int frame)
{
	return frame == V8_FRAMED || frame == V8_AT_RECORD;
}

static unsigned int on_stack(int64_t bytes)
{
	return bytes < 0 || bytes % WORD ||
			       bytes / WORD >= V8_NR_FRAMES - V8_ON_STACK ?
		       V8_UNKNOWN :
		       V8_ON_STACK + (unsigned int)(bytes / WORD);
}

static unsigned int step_framed(unsigned int frame, const struct insn *insn)
{
	if (is_move(insn, RSP, RBP))
		return V8_AT_RECORD;
	if (insn->op == OP_LOAD && insn->reg == RBP && insn->dst == RSP &&
	    (insn->src == RBP || frame == V8_AT_RECORD))
		return V8_ON_STACK;
	if (insn->clobbers & REG_BIT(RBP))
		return V8_UNKNOWN;
	return insn->clobbers & REG_BIT(RSP) ? V8_FRAMED : frame;
}

static unsigned int step_in_reg(struct analysis *self, uint8_t reg,
				const struct insn *insn)
{
	if (insn->op == OP_STORE && insn->src == RSP && insn->reg == reg)
		return on_stack((int64_t)insn->imm - insn->adjust);
	if (insn_is_call(insn) || insn->clobbers & REG_BIT(reg))
		return V8_UNKNOWN;
	/* This makes the caller's frame, so until now a step would skip one. */
	if (is_move(insn, RBP, RSP)) {
		vec_for_each(at, &self->reached)
			self->frames[*at] = V8_UNKNOWN;
		self->budget -= (long)self->reached.count / 16;
	} else if (insn->clobbers & REG_BIT(RBP)) {
		return V8_UNKNOWN;
	}
	return V8_IN_REG + reg;
}

static unsigned int step_on_stack(struct analysis *self, int64_t above,
				  const struct insn *insn)
{
	bool moves_data = insn->op == OP_LOAD || insn->op == OP_STORE;

	if (is_move(insn, RBP, RSP) && above == WORD)
		return V8_AT_RECORD;
	if (insn->dst == RSP && insn->src == RBP)
		self->is_contradicted = true;
	if (insn->clobbers & REG_BIT(RBP) ||
	    (insn->op == OP_STORE && insn->src == RSP && insn->imm == above))
		return V8_UNKNOWN;
	/* Only callees that pop nothing, like the write barrier, are called so. */
	if (insn_is_call(insn) || !(insn->clobbers & REG_BIT(RSP)))
		return on_stack(above);
	if (insn->dst != RSP || insn->src != RSP ||
	    (!moves_data && insn->op != OP_ADD))
		return V8_UNKNOWN;
	if (insn->op == OP_LOAD && !above && insn->reg < RIP)
		return V8_IN_REG + insn->reg;
	return on_stack(above - (moves_data ? insn->adjust : insn->imm));
}

static unsigned int step(struct analysis *self, unsigned int frame,
			 const struct insn *insn)
{
	if (frame == V8_UNKNOWN)
		return frame;
	if (insn->flow == FLOW_RETURN && frame != V8_ON_STACK)
		self->is_contradicted = true;
	if (is_framed(frame))
		return step_framed(frame, insn);
	if (frame < V8_ON_STACK)
		return step_in_reg(self, (uint8_t)(frame - V8_IN_REG), insn);
	return step_on_stack(self, (int64_t)(frame - V8_ON_STACK) * WORD, insn);
}

static void reach(struct analysis *self, uint32_t at, unsigned int frame)
{
	unsigned int known = self->frames[at];
	bool agree = is_framed(frame) && is_framed(known);

	if (known == frame || known == V8_UNKNOWN ||
	    (agree && known == V8_FRAMED))
		return;
	if (known && self->run_of[at] != self->run) {
		self->is_contradicted |= !agree;
		return;
	}
	if (known)
		frame = agree ? V8_FRAMED : V8_UNKNOWN;
	else
		vec_push(&self->reached, at);
	self->frames[at] = (uint8_t)frame;
	self->run_of[at] = self->run;
	vec_push(&self->pending, at);
}

static void jump(struct analysis *self, uint32_t target, unsigned int frame)
{
	uint32_t at = target - self->start;

	/* A jump to the middle of another builtin shows that this is no builtin. */
	if (at >= self->size)
		self->is_contradicted |= target % V8_ALIGNMENT != 0;
	else if (frame != V8_ON_STACK || !may_start_builtin(self, at))
		reach(self, at, frame);
}

static void visit(struct analysis *self, uint32_t at)
{
	struct insn insn = { .size = 1,
			     .dst = NO_REG,
			     .src = NO_REG,
			     .reg = NO_REG,
			     .reg2 = NO_REG,
			     .via = NO_REG };
	unsigned int frame;

	self->decoder->decode(self->code, self->start + at, &insn);
	self->lengths[at] = insn.size;
	self->makes_frame |= is_move(&insn, RBP, RSP);
	self->leaves_frame |= insn.dst == RSP && insn.src == RBP;
	frame = step(self, self->frames[at], &insn);
	if (insn.flow == FLOW_JUMP)
		jump(self, insn.target, frame);
	if ((insn.flow == FLOW_NEXT || insn_is_call(&insn) || insn.condition) &&
	    at + insn.size < self->size && self->bytes[at + insn.size] != INT3)
		reach(self, at + insn.size, frame);
}

/* Keeps what follows from @frame at @at, unless that contradicts itself. */
static bool guess(struct analysis *self, uint32_t at, unsigned int frame)
{
	self->run++;
	self->reached.count = self->pending.count = 0;
	self->is_contradicted = self->makes_frame = self->leaves_frame = false;
	reach(self, at, frame);
	while (self->pending.count && !self->is_contradicted) {
		visit(self, self->pending.items[--self->pending.count]);
		self->is_contradicted |= --self->budget < 0;
	}
	/* This shows even where paths have met and nothing else is known. */
	if (frame == V8_ON_STACK && self->leaves_frame && !self->makes_frame)
		self->is_contradicted = true;
	if (!self->is_contradicted)
		return true;
	vec_for_each(each, &self->reached)
		self->frames[*each] = V8_UNREACHED;
	return false;
}

/* Some builtins are jumped to, and go on in the frame that they find. */
static bool try_builtin(struct analysis *self, uint32_t at)
{
	return may_start_builtin(self, at) &&
	       (guess(self, at, V8_ON_STACK) || guess(self, at, V8_FRAMED));
}

static void add_span(v8_spans *out, struct v8_span span)
{
	if (span.frame == V8_UNREACHED)
		span.frame = V8_UNKNOWN;
	else if (span.frame == V8_AT_RECORD)
		span.frame = V8_FRAMED;
	if (span.starts_builtin ||
	    out->items[out->count - 1].frame != span.frame)
		vec_push(out, span);
}

static void sweep(struct analysis *self, v8_spans *out)
{
	/* If it starts so, its exception handlers and cases have the frame too. */
	static const uint8_t makes_frame[] = { 0x55, 0x48, 0x89, 0xe5 };
	bool keeps_frame = false;

	for (uint32_t at = 0; at < self->size;) {
		bool is_new = !self->frames[at] && self->bytes[at] != INT3;
		bool starts_builtin = (is_new && try_builtin(self, at)) || !at;

		if (starts_builtin)
			keeps_frame = self->size - at >= sizeof(makes_frame) &&
				      !memcmp(self->bytes + at, makes_frame,
					      sizeof(makes_frame));
		else if (is_new && keeps_frame)
			keeps_frame = guess(self, at, V8_FRAMED);
		if (self->frames[at] || is_new || !at)
			add_span(out, (struct v8_span){ self->start + at,
							self->frames[at],
							starts_builtin });
		at += self->frames[at] ? self->lengths[at] : 1;
	}
}

void v8_frames_find(const struct insn_decoder *decoder,
		    struct code_reader *code, uint32_t start, uint32_t end,
		    v8_spans *out)
{
	uint32_t size = end - start;
	AUTO_FREE uint8_t *bytes = xcalloc(3, size);
	AUTO_FREE uint32_t *run_of = xreallocarray(NULL, size, sizeof(*run_of));
	struct analysis self = { .decoder = decoder,
				 .code = code,
				 .start = start,
				 .size = size,
				 .budget = (long)size * DECODES_PER_BYTE,
				 .bytes = bytes,
				 .frames = bytes + size,
				 .lengths = bytes + 2 * (size_t)size,
				 .run_of = run_of };

	if (code_reader_read(code, start, bytes, size) == size)
		sweep(&self, out);
	vec_free(&self.reached);
	vec_free(&self.pending);
}
