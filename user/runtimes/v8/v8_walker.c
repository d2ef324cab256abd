// SPDX-License-Identifier: GPL-2.0-or-later
/* Steps over the frames of V8's builtins and compiled code, and names its functions. */
#include "runtimes/v8/v8_process.h"

/* The register that holds the closure as a function starts: rdi, or x1. */
#define CLOSURE_REGISTER(isa) ((isa) == EHPROF_ISA_ARM64 ? 1 : 5)
#define DRAIN_MS 20
#define SEARCHED_WORDS 2
#define MAX_SITES 1024

struct v8_walk {
	struct walk *walk;
	struct v8_process *process;
	const struct v8_layout *at;
	const struct ehprof_isa_info *isa;
	struct v8_thread *thread; /* NULL if nothing can be named */
	/* An interpreted frame stores its place only before it makes a call. */
	bool has_passed_call;
};

static bool is_caller(const struct v8_walk *x)
{
	return x->walk->regs.flags & EHPROF_REGS_CALLER;
}

static bool has_register(const struct v8_walk *x, unsigned int reg)
{
	return x->walk->regs.valid >> reg & 1;
}

/* 0 if the frame has yet to push it. */
static uint64_t slot(const struct v8_walk *x, int32_t offset)
{
	const struct ehprof_regs *regs = &x->walk->regs;
	uint64_t address = regs->reg[x->isa->fp] + (uint64_t)offset, value;

	if (address < regs->reg[x->isa->sp] ||
	    walk_read_stack(x->walk, address, &value))
		return 0;
	return value;
}

/* Other frames have a number for their type in the place of a context. */
static uint64_t closure_of_frame(const struct v8_walk *x)
{
	return v8_is_object(slot(x, x->at->frame_context)) ?
		       slot(x, x->at->frame_function) :
		       0;
}

static enum ehprof_stop_reason step(struct v8_walk *x, unsigned int place)
{
	struct ehprof_regs *regs = &x->walk->regs;
	uint64_t sp = regs->reg[x->isa->sp], fp = regs->reg[x->isa->fp], pc;
	bool knows_sp = has_register(x, x->isa->sp);
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;

	if (place == V8_FRAMED) {
		if (fp < sp || fp % V8_WORD)
			return EHPROF_STOP_NO_FRAME_POINTER;
		sp = fp + 2 * V8_WORD;
		knows_sp = !x->isa->record_floats;
		stop = walk_read_stack(x->walk, fp + V8_WORD, &pc) ?:
			       walk_read_stack(x->walk, fp, &fp);
	} else if (place >= V8_ON_STACK) {
		if (!knows_sp)
			return EHPROF_STOP_NO_REGISTER;
		sp += (place - V8_ON_STACK + 1ULL) * V8_WORD;
		knows_sp = !x->isa->record_floats;
		stop = walk_read_stack(x->walk, sp - V8_WORD, &pc);
	} else if (place >= V8_IN_REG) {
		unsigned int reg = regs->isa == EHPROF_ISA_ARM64 ?
					   x->isa->link :
					   place - V8_IN_REG;

		if (!has_register(x, reg))
			return EHPROF_STOP_NO_REGISTER;
		pc = regs->reg[reg];
	} else {
		return EHPROF_STOP_NO_INFO;
	}
	if (stop)
		return stop;
	regs->pc = x->isa->signs_addresses ? pc & ~regs->pointer_mask : pc;
	regs->flags = EHPROF_REGS_CALLER;
	regs->reg[x->isa->sp] = sp;
	regs->reg[x->isa->fp] = fp;
	regs->valid = 1u << x->isa->fp | (uint32_t)knows_sp << x->isa->sp;
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason add_unknown(struct v8_walk *x)
{
	static const struct source_frame unknown = {
		.name = V8_UNKNOWN_FUNCTION,
	};

	return walk_add(x->walk, &unknown, 1);
}

static enum ehprof_stop_reason add_interpreted(struct v8_walk *x)
{
	const struct v8_witness witness = { x->walk->time_ns,
					    closure_of_frame(x),
					    slot(x, x->at->frame_feedback) };
	uint64_t offset = slot(x, x->at->frame_offset);
	const struct v8_bytecode *bytecode =
		x->thread ? v8_bytecode_find(&x->thread->heap,
					     slot(x, x->at->frame_bytecode),
					     &witness) :
			    NULL;
	struct v8_position position = V8_NO_POSITION;
	/* It counts from the tagged pointer. */
	int64_t start = x->at->bytecode_start - 1;
	struct source_frame frame;

	if (!bytecode)
		return add_unknown(x);
	if (x->has_passed_call && v8_is_smi(offset) && v8_smi(offset) >= start)
		position = v8_rows_find(&bytecode->positions,
					(uint32_t)(v8_smi(offset) - start));
	x->has_passed_call = true;
	frame = v8_function_describe(bytecode->function, position.character);
	return walk_add(x->walk, &frame, 1);
}

/*
 * Whether the frame is a function's own, and not that of a builtin with some bytecode
 * left over in it. Where the builtin is sure to have a frame, that depends on its
 * instruction alone, which @site stands for.
 */
static bool runs_bytecode(struct v8_walk *x, uint64_t site, bool is_sure)
{
	struct v8_objects *objects = &x->process->objects;
	uint64_t closure = closure_of_frame(x), bytecode;

	if (!closure)
		return false;
	bytecode = slot(x, x->at->frame_bytecode);
	if (!v8_is_object(bytecode))
		return false;
	if (map_get_number(&x->process->bytecode_sites, site))
		return true;
	if (!v8_as(objects, bytecode, x->at->bytecode_type) ||
	    !v8_bytecode_is_of(objects, bytecode, closure))
		return false;
	if (is_sure && x->process->bytecode_sites.count < MAX_SITES)
		map_put_number(&x->process->bytecode_sites, site, 1);
	return true;
}

static bool is_in_copy(const struct v8_walk *x, uint64_t address)
{
	return x->thread && x->thread->builtins_copy &&
	       address - x->thread->builtins_copy < x->at->builtins_size;
}

/* Whether @address is in the builtins, wherever they are mapped. */
static bool find_builtin(const struct v8_walk *x, uint64_t address,
			 uint32_t *offset)
{
	uint64_t frame = walk_frame_at(x->walk, address);

	if (frame & EHPROF_FRAME_IN_DSO) {
		*offset = (uint32_t)(EHPROF_FRAME_OFFSET(frame) -
				     x->walk->dso->code.parts[0].start);
		return walk_is_generated(x->walk, address);
	}
	if (!is_in_copy(x, address))
		return false;
	*offset = (uint32_t)(address - x->thread->builtins_copy);
	return true;
}

/* Whether @pc is in the function that the frame pointer belongs to. */
static bool returns_to_frame(struct v8_walk *x, uint64_t pc)
{
	struct v8_heap *heap = &x->thread->heap;
	struct v8_witness witness = { x->walk->time_ns, closure_of_frame(x) };
	uint64_t bytecode = slot(x, x->at->frame_bytecode);
	const struct v8_code *code;
	uint32_t offset;

	if (find_builtin(x, pc, &offset))
		return map_get_number(&x->process->bytecode_sites, offset) &&
		       v8_bytecode_is_of(heap->objects, bytecode,
					 witness.closure);
	if (walk_frame_at(x->walk, pc) != pc ||
	    v8_code_is_foreign(heap, pc - 1))
		return false;
	code = v8_code_find(heap, pc - 1, &witness);
	if (code && code->id.kind == V8_CODE_BASELINE)
		return code->id.data == bytecode;
	return code && code->id.function &&
	       code->id.function ==
		       v8_function_read(heap,
					v8_field(heap->objects, witness.closure,
						 x->at->closure_shared));
}

/* A builtin that moves its arguments has no frame, and its return address near the top. */
static unsigned int search_top(struct v8_walk *x)
{
	uint64_t sp = x->walk->regs.reg[x->isa->sp], pc;

	for (unsigned int i = 0; x->thread && i < SEARCHED_WORDS; i++)
		if (!walk_read_stack(x->walk, sp + i * (uint64_t)V8_WORD,
				     &pc) &&
		    pc && returns_to_frame(x, pc))
			return V8_ON_STACK + i;
	return V8_UNKNOWN;
}

/* Then a builtin that seemed to have that frame has none, like the deoptimizer's. */
static bool frame_is_of_script(struct v8_walk *x)
{
	uint64_t shared = v8_field(&x->process->objects, closure_of_frame(x),
				   x->at->closure_shared);

	return x->thread && v8_function_read(&x->thread->heap, shared);
}

static enum ehprof_stop_reason leave_builtin(struct v8_walk *x, uint32_t offset)
{
	struct v8_builtins *builtins = &x->process->builtins;
	unsigned int place = v8_place_in_builtin(builtins, &x->process->objects,
						 x->walk->regs.isa, offset,
						 is_caller(x));
	bool is_sure = place != V8_LIKELY_FRAMED;
	enum ehprof_stop_reason stop;

	if (!is_sure)
		place = V8_FRAMED;
	if (place == V8_UNKNOWN && !x->isa->record_floats)
		place = search_top(x);
	if (place == V8_FRAMED && runs_bytecode(x, offset, is_sure))
		return add_interpreted(x) ?: step(x, place);
	stop = walk_add_address(x->walk,
				builtins->start + offset - is_caller(x));
	if (!is_sure && frame_is_of_script(x))
		place = V8_UNKNOWN;
	x->has_passed_call |= place == V8_FRAMED && is_caller(x);
	return stop ?: step(x, place);
}

static enum ehprof_stop_reason leave_code(struct v8_walk *x)
{
	struct v8_heap *heap = &x->thread->heap;
	const struct ehprof_regs *regs = &x->walk->regs;
	uint64_t address = regs->pc - is_caller(x);
	struct v8_witness witness = { x->walk->time_ns, closure_of_frame(x) };
	struct v8_code *code = v8_code_find(heap, address, &witness);
	struct source_frame functions[WALK_MAX_INLINED];
	unsigned int place = V8_FRAMED, reg = CLOSURE_REGISTER(regs->isa);
	enum ehprof_stop_reason stop;
	size_t count = 0;

	if (!code && !is_caller(x))
		return v8_other_code_leave(x->process, x->walk, false);
	if (!is_caller(x))
		place = v8_place_in_code(heap, code, regs->isa, regs->pc);
	if (place == V8_FRAMED)
		witness.feedback = slot(x, x->at->frame_feedback);
	if ((place != V8_FRAMED || !witness.closure) && has_register(x, reg))
		witness.closure = regs->reg[reg];
	if (code)
		count = v8_code_describe(heap, code, regs->pc, is_caller(x),
					 &witness, functions);
	if (count)
		stop = walk_add(x->walk, functions, count);
	else if (place == V8_FRAMED && code && code->id.kind == V8_CODE_OTHER &&
		 v8_bytecode_is_of(heap->objects,
				   slot(x, x->at->frame_bytecode),
				   witness.closure))
		stop = add_interpreted(x);
	else if (walk_frame_at(x->walk, address))
		stop = walk_add_address(x->walk, address);
	else
		stop = add_unknown(x);
	x->has_passed_call = true;
	return stop ?: step(x, place);
}

/* Sets @is_native instead, if the frame is none of V8's. */
static enum ehprof_stop_reason leave_frame(struct v8_walk *x, bool *is_native)
{
	uint64_t address = x->walk->regs.pc - is_caller(x);
	uint64_t frame = walk_frame_at(x->walk, address);
	uint32_t offset;

	if (find_builtin(x, address, &offset))
		return leave_builtin(x, offset + is_caller(x));
	/* Node.js 18 cannot run a page while it writes there, so it may not be listed. */
	if (!(frame & EHPROF_FRAME_IN_DSO) && x->thread &&
	    !v8_code_is_foreign(&x->thread->heap, address))
		return leave_code(x);
	*is_native = !frame || frame & EHPROF_FRAME_IN_DSO;
	/* The next call then finds the builtin. */
	if (*is_native ||
	    (x->thread && v8_process_find_copy(x->process, x->thread, address)))
		return EHPROF_STOP_NONE;
	return v8_other_code_leave(x->process, x->walk, x->thread);
}

static enum ehprof_stop_reason walk_frames(void *state, struct walk *walk)
{
	struct v8_walk x = {
		.walk = walk,
		.process = state,
		.at = (const void *)walk->dso->data,
		.isa = ehprof_isa_info(walk->dso->isa),
		.has_passed_call = walk->regs.flags & EHPROF_REGS_CALLER,
	};
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;
	bool is_native = false;

	if (!has_register(&x, x.isa->fp))
		return EHPROF_STOP_NO_REGISTER;
	v8_process_begin(x.process, walk);
	x.thread = v8_process_thread(x.process, walk);
	while (!stop && !is_native)
		stop = leave_frame(&x, &is_native);
	v8_process_end(x.process);
	return stop;
}

static void *open_process(const struct walker_dso *dso, uint64_t anchor_address,
			  const struct remote_memory *memory, const char **hint)
{
	return v8_process_new(dso, anchor_address);
}

static void close_process(void *state)
{
	v8_process_free(state);
}

static size_t state_bytes(const void *state)
{
	return v8_process_bytes(state);
}

const struct walker_ops v8_walker = {
	.mapping = "[javascript]",
	.unknown_function = V8_UNKNOWN_FUNCTION,
	.drain_ms = DRAIN_MS,
	.detect = v8_layout_detect,
	.open = open_process,
	.close = close_process,
	.state_bytes = state_bytes,
	.walk = walk_frames,
};
