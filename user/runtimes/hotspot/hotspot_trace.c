// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The JVM describes no prologue, epilogue or stub. But whichever way such code goes, it
 * must end up with its caller's registers. So this follows one way, and works out only
 * what moves between the registers and the stack.
 */
#include "runtimes/hotspot/hotspot_trace.h"

#define NEARBY_BYTES 384
#define WINDOW_BYTES 8192
#define WINDOW_BYTES_BEFORE 2048
#define MAX_STEPS 1500
#define QUIET_STEPS 12
#define MAX_FORKS 24
/* A stack pointer that has become unknown still finds what is pushed from then on. */
#define STAND_IN_SP (1ULL << 62)
#define STAND_IN_GAP (1ULL << 24)

/* The registers of a branch that is yet to be followed. The stores only grow. */
struct fork {
	struct ehprof_regs regs;
	size_t nr_stores;
	bool has_made_frame, has_loaded_fp;
};

struct tracer {
	struct trace *trace;
	struct hotspot_vm *vm;
	struct walk *walk;
	const struct hotspot_blob *blob;
	enum trace_goal goal;
	uint64_t start, size; /* of the window */
	uint8_t bytes[WINDOW_BYTES];
	uint8_t visited[WINDOW_BYTES / 8];
	struct fork forks[MAX_FORKS];
	size_t nr_forks;
	unsigned int steps, quiet_steps;
};

bool trace_is_real(uint64_t value)
{
	return value < STAND_IN_SP / 2;
}

static ptrdiff_t find_store(const struct trace *trace, uint64_t address)
{
	ptrdiff_t at = (ptrdiff_t)trace->nr_stores - 1;

	while (at >= 0 && trace->stores[at].address != address)
		at--;
	return at;
}

bool trace_has_stored(const struct trace *trace, uint64_t address)
{
	return find_store(trace, address) >= 0;
}

enum ehprof_stop_reason trace_load(const struct trace *trace, struct walk *walk,
				   uint64_t address, uint64_t *value)
{
	ptrdiff_t at = find_store(trace, address);

	if (at < 0)
		return trace_is_real(address) ?
			       walk_read_stack(walk, address, value) :
			       EHPROF_STOP_NO_INFO;
	*value = trace->stores[at].value;
	return trace->stores[at].is_known ? EHPROF_STOP_NONE :
					    EHPROF_STOP_NO_INFO;
}

static void set(struct ehprof_regs *regs, unsigned int column, uint64_t value)
{
	if (column >= EHPROF_NR_REGS)
		return;
	regs->reg[column] = value;
	regs->valid |= 1u << column;
}

/* Returns false if there is no room to remember it. */
static bool store(struct trace *trace, const struct ehprof_regs *before,
		  uint64_t address, uint8_t column)
{
	if (trace->nr_stores == TRACE_MAX_STORES)
		return false;
	trace->stores[trace->nr_stores].address = address;
	trace->stores[trace->nr_stores].is_known = regs_has(before, column);
	trace->stores[trace->nr_stores++].value =
		regs_has(before, column) ? before->reg[column] : 0;
	return true;
}

static bool move_memory(struct tracer *self, const struct insn *insn,
			const struct ehprof_regs *before)
{
	const struct ehprof_isa_info *isa = self->vm->isa;
	const uint8_t columns[] = { insn->reg, insn->reg2 };
	uint64_t base = before->reg[insn->src], value;
	uint64_t address = base + (uint64_t)(int64_t)insn->imm;
	struct trace *trace = self->trace;

	/* Other registers point into the heap, which no frame depends on. */
	if (insn->src != isa->sp && insn->src != isa->fp)
		return true;
	for (size_t i = 0; i < 2; i++, address += HOTSPOT_WORD) {
		if (i && insn->reg2 == NO_REG)
			break;
		if (insn->op == OP_STORE && insn->length <= 2 * HOTSPOT_WORD &&
		    !store(trace, before, address, columns[i]))
			return false;
		if (insn->op != OP_LOAD)
			continue;
		if (!trace_load(trace, self->walk, address, &value))
			set(&trace->regs, columns[i], value);
		trace->has_loaded_fp |= columns[i] == isa->fp;
	}
	set(&trace->regs, insn->dst, base + (uint64_t)(int64_t)insn->adjust);
	return true;
}

static bool execute(struct tracer *self, const struct insn *insn)
{
	const struct ehprof_isa_info *isa = self->vm->isa;
	struct trace *trace = self->trace;
	struct ehprof_regs before = trace->regs, *regs = &trace->regs;
	uint64_t imm = (uint64_t)(int64_t)insn->imm;
	bool has_source = regs_has(&before, insn->src);

	regs->valid &= ~insn->clobbers;
	/* A larger one is the low half of an address. */
	if (insn->op == OP_CONSTANT && imm <= UINT16_MAX)
		set(regs, insn->dst, imm);
	if (has_source && insn->op == OP_ADD)
		set(regs, insn->dst, before.reg[insn->src] + imm);
	if (has_source && insn->dst == isa->sp &&
	    regs_has(&before, insn->reg) &&
	    (insn->op == OP_ADD_REG || insn->op == OP_SUB_REG))
		set(regs, insn->dst,
		    before.reg[insn->src] + (insn->op == OP_ADD_REG ?
						     before.reg[insn->reg] :
						     -before.reg[insn->reg]));
	if (has_source && (insn->op == OP_LOAD || insn->op == OP_STORE) &&
	    !move_memory(self, insn, &before))
		return false;
	trace->has_made_frame |= insn->op == OP_ADD && insn->dst == isa->fp &&
				 insn->src == isa->sp;
	if (!regs_has(regs, isa->sp))
		set(regs, isa->sp, STAND_IN_SP + self->steps * STAND_IN_GAP);
	if (trace_is_real(regs->reg[isa->sp]))
		trace->highest_sp = MAX(trace->highest_sp, regs->reg[isa->sp]);
	if (regs->reg[isa->sp] != before.reg[isa->sp])
		self->quiet_steps = 0;
	return true;
}

/* Returns false if the pc is outside the window, or has been here before. */
static bool decode(struct tracer *self, struct insn *insn)
{
	uint64_t at = self->trace->regs.pc - self->start;

	if (at >= self->size || self->visited[at / 8] >> at % 8 & 1 ||
	    ++self->steps > MAX_STEPS)
		return false;
	self->visited[at / 8] |= 1 << at % 8;
	*insn = hotspot_vm_decode(self->vm, self->bytes, (size_t)self->size,
				  (uint32_t)at);
	return insn->flow != FLOW_INVALID;
}

static void add_fork(struct tracer *self, uint64_t target)
{
	const struct trace *trace = self->trace;

	if (self->nr_forks == MAX_FORKS)
		return;
	self->forks[self->nr_forks] =
		(struct fork){ trace->regs, trace->nr_stores,
			       trace->has_made_frame, trace->has_loaded_fp };
	self->forks[self->nr_forks++].regs.pc = target;
}

static enum trace_end jump(struct tracer *self, const struct insn *insn)
{
	const struct blob_layout *layout = &self->blob->layout;
	uint64_t target = hotspot_vm_target(insn, self->start);

	if (insn->condition != ALWAYS) {
		if (self->goal != TRACE_NEARBY)
			add_fork(self, target);
		return TRACE_LOST;
	}
	self->trace->regs.pc = target;
	return self->goal == TRACE_NEARBY || target < layout->code ||
			       target >= layout->code_end ?
		       TRACE_JUMPS :
		       TRACE_LOST;
}

static void pass_call(struct tracer *self)
{
	const struct insn_decoder *decoder = self->vm->decoder;
	uint32_t kept = REG_BIT(decoder->sp);

	for (size_t i = 1; i < decoder->nr_preserved; i++)
		kept |= REG_BIT(decoder->preserved[i]);
	self->trace->regs.valid &= kept;
}

static enum trace_end follow(struct tracer *self, uint64_t until)
{
	struct ehprof_regs *regs = &self->trace->regs;
	enum trace_end end = TRACE_LOST;
	struct insn insn;

	while (!end) {
		if (regs->pc == until || (self->goal == TRACE_NEARBY &&
					  ++self->quiet_steps > QUIET_STEPS))
			return TRACE_STOPPED;
		if (!decode(self, &insn) || !execute(self, &insn) ||
		    insn.flow == FLOW_TRAP)
			return TRACE_LOST;
		regs->pc += insn.size;
		if (insn.flow == FLOW_RETURN ||
		    insn.flow == FLOW_INDIRECT_JUMP) {
			regs->pc = regs_has(regs, insn.via) ?
					   regs->reg[insn.via] :
					   0;
			end = insn.flow == FLOW_RETURN ? TRACE_RETURNS :
							 TRACE_JUMPS_INDIRECTLY;
		} else if (insn.flow == FLOW_JUMP) {
			end = jump(self, &insn);
		} else if (insn_is_call(&insn) && self->goal != TRACE_TO_EXIT) {
			end = TRACE_CALLS;
		} else if (insn_is_call(&insn)) {
			pass_call(self);
		}
	}
	return end;
}

static bool read_window(struct tracer *self)
{
	const struct blob_layout *layout = &self->blob->layout;
	uint64_t pc = self->walk->regs.pc;
	bool is_nearby = self->goal == TRACE_NEARBY;

	if (pc < layout->code || pc >= layout->code_end)
		return false;
	self->start = pc - MIN(pc - layout->code,
			       is_nearby ? 0 : WINDOW_BYTES_BEFORE);
	self->size = MIN(layout->code_end - self->start,
			 is_nearby ? NEARBY_BYTES : WINDOW_BYTES);
	memset(self->visited, 0, (size_t)(self->size + 7) / 8);
	return remote_memory_read(self->walk->memory, self->start, self->bytes,
				  (size_t)self->size);
}

void trace_begin(struct trace *trace, const struct ehprof_regs *regs)
{
	trace->end = TRACE_LOST;
	trace->regs = *regs;
	trace->highest_sp = regs->reg[ehprof_isa_info(regs->isa)->sp];
	trace->has_made_frame = trace->has_loaded_fp = false;
	trace->nr_stores = 0;
}

/* A jump may be a switch or a way out in an error, so a better end is looked for. */
static void search(struct tracer *self, uint64_t until)
{
	enum trace_end enough = self->goal == TRACE_TO_EXIT ?
					TRACE_RETURNS :
					TRACE_JUMPS_INDIRECTLY;
	struct trace *trace = self->trace, best;
	const struct fork *fork;

	trace_begin(&best, &self->walk->regs);
	for (;;) {
		trace->end = follow(self, until);
		if (trace->end >= enough || trace->end == TRACE_CALLS)
			return;
		if (trace->end > best.end && self->goal == TRACE_TO_EXIT)
			best = *trace;
		if (!self->nr_forks)
			break;
		fork = &self->forks[--self->nr_forks];
		trace->regs = fork->regs;
		trace->nr_stores = fork->nr_stores;
		trace->has_made_frame = fork->has_made_frame;
		trace->has_loaded_fp = fork->has_loaded_fp;
	}
	*trace = best;
}

void trace_run(struct trace *trace, struct hotspot_vm *vm, struct walk *walk,
	       const struct hotspot_blob *blob, enum trace_goal goal,
	       uint64_t until)
{
	/* Its arrays are large, and need no clearing. */
	AUTO_FREE struct tracer *self = xmalloc(sizeof(*self));

	self->trace = trace;
	self->vm = vm;
	self->walk = walk;
	self->blob = blob;
	self->goal = goal;
	self->nr_forks = self->steps = self->quiet_steps = 0;
	trace_begin(trace, &walk->regs);
	if (!read_window(self))
		return;
	if (goal == TRACE_NEARBY)
		trace->end = follow(self, until) ?: TRACE_STOPPED;
	else
		search(self, until);
}
