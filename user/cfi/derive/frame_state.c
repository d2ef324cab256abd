// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs instructions on what is known of a frame, and turns that into a rule. */
#include "cfi/derive/frame_state.h"

/* No offset is believed beyond this, so sums of two cannot overflow. */
#define MAX_OFFSET (1 << 29)
#define RA 0 /* its place among the preserved registers */

struct frame frame_unknown(uint8_t flags)
{
	struct frame frame = { .caller_sp = NOWHERE,
			       .other_reg = NO_REG,
			       .copy_reg = NO_REG,
			       .copy_of = NO_REG,
			       .flags = flags };

	for (int i = 0; i < NR_BASES; i++)
		frame.base[i] = NOWHERE;
	for (int i = 0; i < MAX_PRESERVED; i++)
		frame.slot[i] = NOWHERE;
	return frame;
}

static int32_t entry_sp(const struct insn_decoder *arch)
{
	return arch->call_pushes ? -arch->word_size : 0;
}

/* The registers that outlive a call. */
static uint32_t callee_saved(const struct insn_decoder *arch)
{
	uint32_t mask = 0;

	for (int i = RA + 1; i < arch->nr_preserved; i++)
		mask |= REG_BIT(arch->preserved[i]);
	return mask;
}

struct frame frame_at_entry(const struct insn_decoder *arch)
{
	struct frame frame = frame_unknown(0);

	frame.base[BASE_SP] = entry_sp(arch);
	frame.intact = callee_saved(arch);
	if (arch->call_pushes)
		frame.slot[RA] = entry_sp(arch);
	else
		frame.intact |= REG_BIT(arch->ra);
	return frame;
}

struct frame frame_with_link(const struct insn_decoder *arch, uint8_t link)
{
	struct frame frame = frame_at_entry(arch);

	frame.intact &= ~REG_BIT(arch->ra);
	frame.copy_reg = link;
	frame.copy_of = arch->ra;
	return frame;
}

static uint8_t base_reg(const struct insn_decoder *arch,
			const struct frame *frame, int base)
{
	if (base == BASE_SP)
		return arch->sp;
	return base == BASE_OTHER ? frame->other_reg :
				    arch->frame_pointers[base - BASE_FP];
}

int32_t frame_pointer(const struct insn_decoder *arch,
		      const struct frame *frame, uint8_t reg)
{
	for (int i = 0; reg != NO_REG && i < NR_BASES; i++) {
		if (base_reg(arch, frame, i) == reg)
			return frame->base[i];
	}
	return NOWHERE;
}

static void set_pointer(const struct insn_decoder *arch, struct frame *frame,
			uint8_t reg, int32_t offset)
{
	int base = 0;

	if (reg == NO_REG || offset == NOWHERE)
		return;
	while (base < BASE_OTHER && base_reg(arch, frame, base) != reg)
		base++;
	if (base == BASE_OTHER) {
		/* One that outlives calls may be there to restore sp from. */
		if ((callee_saved(arch) & REG_BIT(frame->other_reg)) &&
		    !(callee_saved(arch) & REG_BIT(reg)))
			return;
		frame->other_reg = reg;
	}
	frame->base[base] = offset;
}

static int32_t moved(int32_t offset, int64_t by)
{
	int64_t sum = offset + by;

	if (offset == NOWHERE || sum < -MAX_OFFSET || sum > MAX_OFFSET)
		return NOWHERE;
	return (int32_t)sum;
}

/* The register whose value in the caller @reg holds, or NO_REG. */
static uint8_t original_in(const struct frame *frame, uint8_t reg)
{
	if (frame->intact & REG_BIT(reg))
		return reg;
	return reg == frame->copy_reg ? frame->copy_of : NO_REG;
}

static void set_original(const struct insn_decoder *arch, struct frame *frame,
			 uint8_t reg, uint8_t original)
{
	if (reg == NO_REG || original == NO_REG)
		return;
	if (reg == original) {
		frame->intact |= REG_BIT(reg);
	} else if (frame->copy_of != arch->ra || original == arch->ra) {
		frame->copy_reg = reg;
		frame->copy_of = original;
	}
}

static void clobber(const struct insn_decoder *arch, struct frame *frame,
		    uint32_t mask)
{
	frame->intact &= ~mask;
	for (int i = 0; i < NR_BASES; i++) {
		if (mask & REG_BIT(base_reg(arch, frame, i)))
			frame->base[i] = NOWHERE;
	}
	if (frame->base[BASE_OTHER] == NOWHERE)
		frame->other_reg = NO_REG;
	if (mask & REG_BIT(frame->copy_reg))
		frame->copy_reg = frame->copy_of = NO_REG;
	if (mask & REG_BIT(arch->ra))
		frame->flags &= ~FRAME_LINK_DEAD;
}

static void forget_slots(const struct insn_decoder *arch, struct frame *frame,
			 int32_t start, int32_t end)
{
	for (int i = 0; i < arch->nr_preserved; i++) {
		if (frame->slot[i] > start - arch->word_size &&
		    frame->slot[i] < end)
			frame->slot[i] = NOWHERE;
	}
}

static void move_word(const struct insn_decoder *arch, struct frame *frame,
		      const struct frame *before, const struct insn *insn,
		      uint8_t reg, int32_t offset)
{
	for (int i = 0; reg != NO_REG && i < arch->nr_preserved; i++) {
		uint8_t original = arch->preserved[i];

		if (insn->op == OP_STORE) {
			if (original_in(before, reg) == original &&
			    frame->slot[i] == NOWHERE)
				frame->slot[i] = offset;
		} else if (before->slot[i] == offset) {
			set_original(arch, frame, reg, original);
			/*
			 * Only the return address is read back for other ends.
			 * But a delay slot also runs on the path that stays.
			 */
			if (reg == original && i != RA && !insn->has_delay_slot)
				frame->slot[i] = NOWHERE;
		}
	}
}

static void move_words(const struct insn_decoder *arch, struct frame *frame,
		       const struct frame *before, const struct insn *insn,
		       int32_t offset)
{
	uint32_t list = (uint32_t)insn->list << 16 * insn->list_is_high;

	if (insn->op == OP_STORE)
		forget_slots(arch, frame, offset, offset + insn->length);
	move_word(arch, frame, before, insn, insn->reg, offset);
	move_word(arch, frame, before, insn, insn->reg2,
		  offset + arch->word_size);
	for (; list; list &= list - 1) {
		move_word(arch, frame, before, insn, __builtin_ctz(list),
			  offset);
		offset += arch->word_size;
	}
}

static bool constant(const struct constants *constants, uint8_t reg,
		     uint32_t *value)
{
	if (!(constants->known & REG_BIT(reg)))
		return false;
	*value = constants->value[reg];
	return true;
}

/* What the instruction adds to its source to get its destination. */
static bool addend(const struct constants *constants, const struct insn *insn,
		   uint32_t *value)
{
	switch (insn->op) {
	case OP_ADD:
		*value = insn->imm;
		return true;
	case OP_LOAD:
	case OP_STORE:
		*value = insn->adjust;
		return true;
	case OP_ADD_REG:
		return constant(constants, insn->reg, value);
	case OP_SUB_REG:
		if (!constant(constants, insn->reg, value))
			return false;
		*value = -*value;
		return true;
	default:
		return false;
	}
}

static void step_constants(struct constants *constants, const struct insn *insn,
			   uint32_t clobbers)
{
	uint32_t value = insn->imm, source, more;
	bool known = insn->op == OP_CONSTANT;

	if (clobbers & REG_BIT(constants->loaded_reg))
		constants->loaded_reg = NO_REG;
	if (insn->op == OP_INSERT && constant(constants, insn->dst, &source)) {
		value |= source & ~insn->target;
		known = true;
	} else if (insn->op == OP_OR || insn->op == OP_SHIFT_LEFT) {
		known = constant(constants, insn->src, &source);
		if (known)
			value = insn->op == OP_OR ? source | value :
						    source << value;
	} else if (constant(constants, insn->src, &source)) {
		if (insn->op == OP_LOAD) {
			constants->loaded_reg = insn->reg;
			constants->loaded_from = source + insn->imm;
		}
		known = addend(constants, insn, &more);
		value = known ? source + more : 0;
	}
	constants->known &= ~clobbers;
	if (known && insn->dst != NO_REG) {
		constants->known |= REG_BIT(insn->dst);
		constants->value[insn->dst] = value;
	}
}

static void run(const struct insn_decoder *arch, struct frame *frame,
		struct constants *constants, const struct insn *insn,
		bool calls)
{
	const struct frame before = *frame;
	int32_t source = frame_pointer(arch, frame, insn->src);
	int32_t old_sp = before.base[BASE_SP];
	uint32_t clobbers = insn->clobbers, more;

	if (calls)
		clobbers |= ~(callee_saved(arch) | REG_BIT(arch->sp));
	clobber(arch, frame, clobbers);
	if (calls && !arch->call_pushes)
		frame->flags |= FRAME_LINK_DEAD;
	if (insn->op == OP_ADD && !insn->imm)
		set_original(arch, frame, insn->dst,
			     original_in(&before, insn->src));
	if ((insn->op == OP_LOAD || insn->op == OP_STORE) &&
	    moved(source, insn->imm) != NOWHERE)
		move_words(arch, frame, &before, insn, source + insn->imm);
	if (addend(constants, insn, &more))
		set_pointer(arch, frame, insn->dst,
			    moved(source, (int32_t)more));
	/* An APCS frame holds the caller's sp between its fp and its pc. */
	if (insn->op == OP_LOAD && (insn->list & REG_BIT(arch->sp)) &&
	    source != NOWHERE &&
	    (frame->intact & ~before.intact & REG_BIT(arch->frame_pointers[1])))
		frame->base[BASE_SP] = 0;
	/* A signal may overwrite what has been popped. */
	if (old_sp != NOWHERE && frame->base[BASE_SP] > old_sp)
		forget_slots(arch, frame, old_sp, frame->base[BASE_SP]);
	else if (old_sp == NOWHERE && frame->base[BASE_SP] != NOWHERE)
		forget_slots(arch, frame, -MAX_OFFSET, frame->base[BASE_SP]);
	if (arch->has_mode_bit)
		frame_follow_copies(arch, frame, &before, constants, insn);
	if (arch->call_pushes)
		realigned_frame_step(arch, frame, &before, insn);
	step_constants(constants, insn, clobbers);
}

/* Most instructions neither read nor write what a frame keeps track of. */
static bool leaves_alone(const struct insn_decoder *arch,
			 const struct frame *frame, const struct insn *insn)
{
	uint32_t tracked = frame->intact | REG_BIT(frame->copy_reg) |
			   REG_BIT(arch->ra) | REG_BIT(arch->sp);

	for (int i = BASE_FP; i < NR_BASES; i++) {
		if (frame->base[i] != NOWHERE)
			tracked |= REG_BIT(base_reg(arch, frame, i));
	}
	return !(tracked & (insn->clobbers | REG_BIT(insn->src))) &&
	       !insn_is_call(insn) && !insn->pushes_word_below &&
	       frame->caller_sp == NOWHERE;
}

bool frame_step(const struct insn_decoder *arch, struct frame *frame,
		struct constants *constants, const struct insn *insn)
{
	struct insn call;

	if (!constants->copies && leaves_alone(arch, frame, insn)) {
		step_constants(constants, insn, insn->clobbers);
		return false;
	}
	if (insn->has_delay_slot && insn_is_call(insn)) {
		run(arch, frame, constants, insn, false);
		call = insn_without_slot(insn);
		insn = &call;
	}
	run(arch, frame, constants, insn, insn_is_call(insn));
	return true;
}

void frame_merge(struct frame *frame, const struct frame *other)
{
	for (int i = 0; i < NR_BASES; i++) {
		if (frame->base[i] != other->base[i] ||
		    frame->caller_sp != other->caller_sp)
			frame->base[i] = NOWHERE;
	}
	if (frame->other_reg != other->other_reg ||
	    frame->base[BASE_OTHER] == NOWHERE) {
		frame->other_reg = NO_REG;
		frame->base[BASE_OTHER] = NOWHERE;
	}
	UNROLL
	for (int i = 0; i < MAX_PRESERVED; i++) {
		if (frame->slot[i] != other->slot[i])
			frame->slot[i] = NOWHERE;
	}
	if (frame->copy_reg != other->copy_reg ||
	    frame->copy_of != other->copy_of)
		frame->copy_reg = frame->copy_of = NO_REG;
	frame->intact &= other->intact;
	frame->flags &= other->flags;
}

bool frame_has_cfa(const struct frame *frame)
{
	for (int i = 0; i < NR_BASES; i++) {
		if (frame->base[i] != NOWHERE)
			return true;
	}
	return false;
}

bool frame_agrees(const struct frame *frame, const struct frame *other)
{
	struct frame both = *frame;

	if (!frame_has_cfa(frame) || !frame_has_cfa(other))
		return true;
	for (int i = 0; i < MAX_PRESERVED; i++) {
		if (frame->slot[i] != other->slot[i] &&
		    frame->slot[i] != NOWHERE && other->slot[i] != NOWHERE)
			return false;
	}
	frame_merge(&both, other);
	return frame_has_cfa(&both);
}

bool frame_returns_through(const struct insn_decoder *arch,
			   const struct frame *frame, uint8_t reg)
{
	return original_in(frame, reg) == arch->ra;
}

bool frame_has_return_address(const struct insn_decoder *arch,
			      const struct frame *frame)
{
	return frame->slot[RA] != NOWHERE || frame->copy_of == arch->ra ||
	       (frame->intact & REG_BIT(arch->ra));
}

bool frame_is_empty(const struct insn_decoder *arch, const struct frame *frame)
{
	if (frame->base[BASE_SP] != entry_sp(arch))
		return false;
	return arch->call_pushes ? frame->slot[RA] == entry_sp(arch) :
				   frame->intact & REG_BIT(arch->ra);
}

bool frame_is_restored(const struct insn_decoder *arch,
		       const struct frame *frame)
{
	return !(callee_saved(arch) & ~frame->intact);
}

uint32_t frame_saved(const struct insn_decoder *arch, const struct frame *frame)
{
	uint32_t saved = 0;

	for (int i = RA + 1; i < arch->nr_preserved; i++) {
		if (frame->slot[i] != NOWHERE)
			saved |= REG_BIT(arch->preserved[i]);
	}
	return saved;
}

uint32_t frame_lost(const struct insn_decoder *arch, const struct frame *frame)
{
	return callee_saved(arch) & ~frame->intact & ~frame_saved(arch, frame);
}

/*
 * A frame pointer that points at its own saved value is the compiler's choice
 * on x86-64, where it saves a row for every push of an argument.
 */
static int best_base(const struct insn_decoder *arch, const struct frame *frame)
{
	int base = BASE_SP;

	if (arch->call_pushes && frame_has_record(frame))
		return BASE_FP;
	while (base < BASE_OTHER && frame->base[base] == NOWHERE)
		base++;
	return base;
}

void frame_to_row(const struct insn_decoder *arch, const struct frame *frame,
		  struct row *row)
{
	int base;

	memset(row, 0, sizeof(*row));
	if (frame->flags & FRAME_OUTERMOST) {
		row->kind = ROW_OUTERMOST;
		return;
	}
	if (!frame_has_cfa(frame) || !frame_has_return_address(arch, frame))
		return;
	base = best_base(arch, frame);
	row->kind = ROW_FRAME;
	row->lost = frame_lost(arch, frame);
	row->cfa_reg = base_reg(arch, frame, base);
	row->cfa_offset = -frame->base[base];
	if (frame->caller_sp != NOWHERE)
		row_save(row, arch->sp, frame->caller_sp);
	for (int i = 0; i < arch->nr_preserved; i++) {
		uint8_t reg = arch->preserved[i];

		if (frame->slot[i] != NOWHERE) {
			row_save(row, reg, frame->slot[i]);
		} else if (i == RA && !(frame->intact & REG_BIT(reg))) {
			row->ra_in_reg = true;
			row->ra_reg = frame->copy_reg;
		}
	}
}

void frame_drop_extras(const struct insn_decoder *arch, struct frame *frame)
{
	if (best_base(arch, frame) != BASE_OTHER) {
		frame->base[BASE_OTHER] = NOWHERE;
		frame->other_reg = NO_REG;
	}
	if (frame->copy_of != arch->ra || frame->slot[RA] != NOWHERE)
		frame->copy_reg = frame->copy_of = NO_REG;
	for (int i = 0; i < arch->nr_preserved; i++) {
		if (frame->slot[i] != NOWHERE)
			frame->intact &= ~REG_BIT(arch->preserved[i]);
	}
}

void frame_simplify(const struct insn_decoder *arch, struct frame *frame)
{
	int base;

	realigned_frame_simplify(arch, frame);
	base = best_base(arch, frame);
	frame->flags &= FRAME_OUTERMOST;
	if (!frame_has_cfa(frame) || !frame_has_return_address(arch, frame))
		*frame = frame_unknown(frame->flags);
	frame_drop_extras(arch, frame);
	if (arch->call_pushes && base != BASE_OTHER)
		frame->base[base == BASE_SP ? BASE_FP : BASE_SP] = NOWHERE;
}
