// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A compiled frame has a fixed size, and an interpreted one a frame pointer. Each ends
 * in its caller's frame pointer and the return address. A step is trusted only once
 * the frame that it leads to proves to be at a call.
 */
#include "runtimes/hotspot/hotspot_frames.h"

#include "runtimes/hotspot/hotspot_methods.h"
#include "runtimes/hotspot/hotspot_sites.h"
#include "runtimes/hotspot/hotspot_trace.h"

#define RECORD_BYTES (2 * HOTSPOT_WORD)
#define OSR_PROLOGUE_BYTES 32
/* Some steps add no frame. */
#define MAX_STEPS (2 * EHPROF_MAX_USER_FRAMES)

/* The words below an interpreted frame's pointer. The tables lack most of them. */
enum {
	SENDER_SP_SLOT = 1,
	LAST_SP_SLOT, /* it is 0 unless the frame is calling a Java method */
	METHOD_SLOT,
};

struct conventions {
	uint8_t pool_cache_slot, bcp_slot;
	uint8_t bcp, sender_sp; /* the interpreter's registers */
};

/* What the frame in hand has called. */
enum callee {
	CALLEE_NONE, /* it was interrupted */
	CALLEE_NATIVE,
	CALLEE_STUB,
	CALLEE_UNWINDER,
	CALLEE_JAVA,
};

struct stepper {
	struct hotspot_vm *vm;
	struct walk *walk;
	struct conventions conventions;
	enum callee callee;
	uint64_t floor; /* the frame in hand lies above this */
	struct trace trace;
};

static struct conventions conventions_of(const struct hotspot_vm *vm)
{
	unsigned int version = vm->tables.version;
	bool is_arm64 = vm->isa == &ehprof_isa_arm64;
	uint8_t slot = version == 8 ? 5 : is_arm64 ? 7 : 6;

	return (struct conventions){
		.pool_cache_slot = slot,
		.bcp_slot = slot + 2,
		.bcp = is_arm64 ? 22 : 13,
		.sender_sp = is_arm64 && version >= 21 ? 19 : 13,
	};
}

static uint64_t sp_of(const struct stepper *self)
{
	return self->walk->regs.reg[self->vm->isa->sp];
}

static enum ehprof_stop_reason add_unknown(struct stepper *self)
{
	return walk_add(self->walk,
			&(struct source_frame){ HOTSPOT_UNKNOWN_METHOD }, 1);
}

/* Takes the registers as the trace has left them. */
static enum ehprof_stop_reason return_to(struct stepper *self, uint64_t pc)
{
	struct ehprof_regs *regs = &self->walk->regs;
	unsigned int sp = self->vm->isa->sp;

	*regs = self->trace.regs;
	regs->pc = pc & ~regs->pointer_mask;
	regs->flags = EHPROF_REGS_CALLER;
	if (!trace_is_real(regs->reg[sp]))
		regs->valid &= ~(1u << sp);
	return pc ? EHPROF_STOP_NONE : EHPROF_STOP_NO_INFO;
}

/* Leaves code that has no frame by the end of the trace. */
static enum ehprof_stop_reason leave_frameless(struct stepper *self)
{
	const struct ehprof_isa_info *isa = self->vm->isa;
	struct ehprof_regs *regs = &self->trace.regs;
	enum ehprof_stop_reason stop;
	uint64_t pc = 0;

	if (self->trace.end == TRACE_RETURNS)
		return return_to(self, regs->pc);
	if (isa->link != EHPROF_NO_COLUMN)
		return return_to(self, regs_has(regs, isa->link) ?
					       regs->reg[isa->link] :
					       0);
	stop = trace_load(&self->trace, self->walk, regs->reg[isa->sp], &pc);
	regs->reg[isa->sp] += HOTSPOT_WORD;
	return stop ?: return_to(self, pc);
}

/* Leaves by the saved frame pointer and the return address at @record. */
static enum ehprof_stop_reason leave_record(struct stepper *self,
					    uint64_t record, uint64_t caller_sp)
{
	const struct ehprof_isa_info *isa = self->vm->isa;
	struct ehprof_regs *regs = &self->trace.regs;
	enum ehprof_stop_reason stop;
	uint64_t pc = 0;

	if (trace_is_real(record)) {
		if (record % HOTSPOT_WORD || record < self->floor)
			return EHPROF_STOP_NO_PROGRESS;
		self->floor = record + RECORD_BYTES;
	}
	regs->reg[isa->sp] = caller_sp;
	regs->valid = 1u << isa->sp;
	if (!trace_load(&self->trace, self->walk, record, &regs->reg[isa->fp]))
		regs->valid |= 1u << isa->fp;
	stop = trace_load(&self->trace, self->walk, record + HOTSPOT_WORD, &pc);
	return stop ?: return_to(self, pc);
}

static enum ehprof_stop_reason leave_by_size(struct stepper *self,
					     const struct hotspot_blob *blob,
					     uint64_t sp)
{
	uint64_t end = sp + blob->layout.frame_bytes;

	if (blob->layout.frame_bytes < RECORD_BYTES)
		return EHPROF_STOP_NO_INFO;
	return leave_record(self, end - RECORD_BYTES, end);
}

static bool lacks_return_address(struct stepper *self,
				 const struct blob_layout *layout, uint64_t sp)
{
	uint64_t pc;

	return !trace_load(&self->trace, self->walk,
			   sp + layout->frame_bytes - HOTSPOT_WORD, &pc) &&
	       !hotspot_heap_at(self->vm, pc & ~self->walk->regs.pointer_mask);
}

/* Anywhere but at a safepoint, the frame may be half made, or have more pushed on it. */
static enum ehprof_stop_reason leave_compiled(struct stepper *self,
					      const struct hotspot_site *site)
{
	const struct blob_layout *layout = &site->blob->layout;
	uint64_t pc = self->walk->regs.pc;
	struct trace *trace = &self->trace;
	bool is_entry = pc < layout->frame_complete ||
			pc - layout->osr_entry < OSR_PROLOGUE_BYTES;
	uint64_t sp;

	if (site->is_safepoint ||
	    (self->callee && site->blob->kind == BLOB_NATIVE_WRAPPER))
		return leave_by_size(self, site->blob, sp_of(self));
	if (!self->callee && (pc <= layout->entry || !layout->frame_bytes))
		return leave_frameless(self);
	trace_run(trace, self->vm, self->walk, site->blob, TRACE_NEARBY,
		  layout->frame_complete);
	if (trace->end == TRACE_LOST)
		return EHPROF_STOP_UNREADABLE;
	sp = is_entry ? trace->regs.reg[self->vm->isa->sp] : trace->highest_sp;
	/* A long intrinsic, such as the comparison of strings, can push a word. */
	if (trace->end != TRACE_RETURNS &&
	    lacks_return_address(self, layout, sp)) {
		trace_run(trace, self->vm, self->walk, site->blob,
			  TRACE_TO_TRANSFER, 0);
		sp = trace->regs.reg[self->vm->isa->sp];
	}
	if (trace->end == TRACE_RETURNS)
		return leave_frameless(self);
	return leave_by_size(self, site->blob, sp);
}

static bool is_deoptimized(const struct stepper *self,
			   const struct hotspot_blob *blob)
{
	return self->callee && blob->kind == BLOB_COMPILED &&
	       (self->walk->regs.pc == blob->layout.deopt_handlers[0] ||
		self->walk->regs.pc == blob->layout.deopt_handlers[1]);
}

static bool is_at_call(const struct stepper *self,
		       const struct hotspot_site *site)
{
	if (!self->callee || site->is_safepoint)
		return true;
	if (self->callee == CALLEE_JAVA && site->blob->kind == BLOB_COMPILED)
		return false;
	return site->follows_call && self->callee != CALLEE_UNWINDER;
}

static enum ehprof_stop_reason step_compiled(struct stepper *self,
					     const struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;
	struct walk *walk = self->walk;
	enum ehprof_stop_reason stop;

	if (!regs_has(&walk->regs, self->vm->isa->sp))
		return EHPROF_STOP_NO_REGISTER;
	if (is_deoptimized(self, blob)) {
		stop = walk_read_stack(walk,
				       sp_of(self) + blob->layout.original_pc,
				       &walk->regs.pc);
		if (stop)
			return stop;
		site = hotspot_site_of(self->vm, walk);
	}
	if (!site || site->blob != blob || !is_at_call(self, site))
		return EHPROF_STOP_NOT_A_CALL;
	if (!hotspot_reuse_trusts_code(&self->vm->reuse, walk, blob->seen_ns,
				       (uint32_t)blob->layout.compile_id))
		return add_unknown(self) ?: EHPROF_STOP_NO_INFO;
	/* The stubs at its end carry on a call that the method has made. */
	if (!self->callee && blob->kind == BLOB_COMPILED &&
	    walk->regs.pc >= blob->layout.stubs) {
		self->callee = CALLEE_JAVA;
		stop = leave_frameless(self);
		if (!stop && walk->regs.pc - blob->address < blob->layout.size)
			return EHPROF_STOP_NONE;
		return walk_add(walk, site->functions, site->nr_functions) ?:
			       EHPROF_STOP_NO_INFO;
	}
	stop = site->nr_functions ?
		       walk_add(walk, site->functions, site->nr_functions) :
		       add_unknown(self);
	stop = stop ?: leave_compiled(self, site);
	self->callee = CALLEE_JAVA;
	return stop;
}

static enum ehprof_stop_reason step_stub(struct stepper *self,
					 const struct hotspot_site *site)
{
	const struct hotspot_blob *blob = site->blob;
	const struct ehprof_isa_info *isa = self->vm->isa;
	unsigned int sender_sp = self->conventions.sender_sp;
	struct ehprof_regs *regs = &self->walk->regs;
	bool is_caller = self->callee;
	enum ehprof_stop_reason stop;

	if (!is_at_call(self, site))
		return EHPROF_STOP_NOT_A_CALL;
	stop = walk_add(self->walk, site->functions, site->nr_functions);
	if (stop)
		return stop;
	self->callee = blob->kind == BLOB_UNWINDER ? CALLEE_UNWINDER :
						     CALLEE_STUB;
	/* These change their own return address, so a trace would go astray. */
	if (blob->kind == BLOB_SAFEPOINT || blob->kind == BLOB_UNWINDER)
		return is_caller && regs_has(regs, isa->sp) ?
			       leave_by_size(self, blob, sp_of(self)) :
			       EHPROF_STOP_NO_INFO;
	trace_run(&self->trace, self->vm, self->walk, blob, TRACE_TO_EXIT, 0);
	if (self->trace.end == TRACE_LOST)
		return EHPROF_STOP_NO_INFO;
	stop = leave_frameless(self);
	/* An adapter pushes the arguments, and tells the interpreter from where. */
	if (blob->kind == BLOB_ADAPTER &&
	    self->trace.end == TRACE_JUMPS_INDIRECTLY) {
		regs->reg[isa->sp] = regs->reg[sender_sp];
		regs->valid &= ~(1u << isa->sp);
		regs->valid |= (uint32_t)regs_has(regs, sender_sp) << isa->sp;
	}
	return stop;
}

static bool is_in_interpreter(const struct stepper *self, uint64_t pc)
{
	const struct blob_layout *layout = &self->vm->interpreter->layout;

	return pc > layout->code && pc < layout->code_end;
}

/*
 * The interpreter also runs for a moment with a compiled caller's frame pointer, which
 * may be that of any outer frame. All those are calling a method. Its own frame is so
 * only just before the call, and just after it.
 */
static bool is_own_frame(struct stepper *self, uint64_t fp)
{
	const struct ehprof_regs *regs = &self->walk->regs;
	uint64_t slot = fp - LAST_SP_SLOT * HOTSPOT_WORD, value;
	unsigned int link = self->vm->isa->link;

	if (self->callee == CALLEE_JAVA || self->callee == CALLEE_STUB ||
	    trace_has_stored(&self->trace, slot) ||
	    (!walk_read_stack(self->walk, slot, &value) && !value))
		return true;
	if (link != EHPROF_NO_COLUMN)
		return regs_has(&self->trace.regs, link) ?
			       is_in_interpreter(self,
						 self->trace.regs.reg[link]) :
			       self->trace.end == TRACE_JUMPS_INDIRECTLY;
	if (!walk_read_stack(self->walk, regs->reg[self->vm->isa->sp],
			     &value) &&
	    is_in_interpreter(self, value))
		return true;
	/* The return address is yet to be pushed. */
	return self->trace.end == TRACE_JUMPS_INDIRECTLY &&
	       self->trace.nr_stores;
}

/* Returns false if the frame is not one of @method's. */
static bool find_bci(struct stepper *self, const struct hotspot_method *method,
		     uint64_t fp, uint64_t *bci)
{
	const struct conventions *conventions = &self->conventions;
	uint64_t cache_slot = fp - conventions->pool_cache_slot * HOTSPOT_WORD;
	const struct ehprof_regs *regs = &self->walk->regs;
	uint64_t cache, bcp;

	*bci = 0;
	if (trace_has_stored(&self->trace, cache_slot))
		return true; /* the frame is still being made */
	if (walk_read_stack(self->walk, cache_slot, &cache) ||
	    cache != method->pool_cache ||
	    walk_read_stack(self->walk,
			    fp - conventions->bcp_slot * HOTSPOT_WORD, &bcp))
		return false;
	/* JDK 8 turns it into an index during a collection. */
	*bci = bcp < method->code_bytes ? bcp : bcp - method->code;
	if (method->code_bytes && *bci >= method->code_bytes)
		return false;
	/* The frame's copy is brought up to date only for some calls. */
	if (self->callee != CALLEE_JAVA && regs_has(regs, conventions->bcp) &&
	    regs->reg[conventions->bcp] - method->code < method->code_bytes)
		*bci = regs->reg[conventions->bcp] - method->code;
	return true;
}

static enum ehprof_stop_reason add_interpreted(struct stepper *self,
					       uint64_t fp)
{
	const struct hotspot_method *method;
	enum ehprof_stop_reason stop;
	struct source_frame frame;
	uint64_t address, bci;

	stop = trace_load(&self->trace, self->walk,
			  fp - METHOD_SLOT * HOTSPOT_WORD, &address);
	if (stop)
		return stop;
	method = hotspot_method_at(self->vm, self->walk, address,
				   self->walk->time_ns);
	if (!method || !find_bci(self, method, fp, &bci))
		return add_unknown(self) ?: EHPROF_STOP_NO_INFO;
	if (!hotspot_reuse_trusts_method(&self->vm->reuse, self->walk,
					 method->seen_ns, method->nr_survivals))
		return add_unknown(self);
	frame = hotspot_method_frame(self->vm, method, bci);
	return walk_add(self->walk, &frame, 1);
}

/* Whether the interpreter has given up its frame, and is only left to return. */
static bool has_left_frame(const struct stepper *self)
{
	const struct trace *trace = &self->trace;

	if (trace->has_made_frame || trace->has_loaded_fp)
		return false;
	return trace->end == TRACE_RETURNS ||
	       (trace->end == TRACE_JUMPS_INDIRECTLY &&
		self->vm->isa->link == EHPROF_NO_COLUMN && !trace->nr_stores &&
		hotspot_heap_at(self->vm, trace->regs.pc));
}

static enum ehprof_stop_reason step_interpreted(struct stepper *self)
{
	unsigned int column = self->vm->isa->fp;
	struct trace *trace = &self->trace;
	enum ehprof_stop_reason stop;
	uint64_t fp, sender_sp = 0;

	if (self->callee == CALLEE_UNWINDER)
		return EHPROF_STOP_NO_INFO; /* its frames are not filled in yet */
	if (!self->callee) {
		trace_run(trace, self->vm, self->walk, self->vm->interpreter,
			  TRACE_TO_TRANSFER, 0);
		if (has_left_frame(self)) {
			self->callee = CALLEE_JAVA;
			return return_to(self, trace->regs.pc);
		}
		if (trace->has_loaded_fp)
			trace_begin(trace, &self->walk->regs);
	}
	if (!regs_has(&trace->regs, column))
		return EHPROF_STOP_NO_REGISTER;
	fp = trace->regs.reg[column];
	if (!trace->has_made_frame &&
	    (fp < self->floor || !is_own_frame(self, fp)))
		return EHPROF_STOP_NO_FRAME_POINTER;
	if (trace->has_made_frame)
		self->floor = 0;
	stop = add_interpreted(self, fp);
	self->callee = CALLEE_JAVA;
	if (!stop)
		stop = trace_load(trace, self->walk,
				  fp - SENDER_SP_SLOT * HOTSPOT_WORD,
				  &sender_sp);
	return stop ?: leave_record(self, fp, sender_sp);
}

/* The call stub, by which the JVM enters Java, has a plain frame record. */
static enum ehprof_stop_reason leave_java(struct stepper *self)
{
	unsigned int column = self->vm->isa->fp;
	uint64_t fp = self->walk->regs.reg[column];

	if (!regs_has(&self->walk->regs, column))
		return EHPROF_STOP_NO_REGISTER;
	return leave_record(self, fp, fp + RECORD_BYTES);
}

static enum ehprof_stop_reason step(struct stepper *self)
{
	const struct hotspot_site *site = hotspot_site_of(self->vm, self->walk);

	if (!site)
		return add_unknown(self) ?: EHPROF_STOP_NO_INFO;
	if (site->blob->kind == BLOB_INTERPRETER)
		return step_interpreted(self);
	return hotspot_blob_is_method(site->blob) ? step_compiled(self, site) :
						    step_stub(self, site);
}

enum ehprof_stop_reason hotspot_frames_walk(struct hotspot_vm *vm,
					    struct walk *walk)
{
	struct stepper self = { vm, walk, conventions_of(vm) };
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;

	if (walk->regs.flags & EHPROF_REGS_CALLER)
		self.callee = CALLEE_NATIVE;
	for (int steps = 0; !stop; steps++) {
		if (steps == MAX_STEPS)
			return EHPROF_STOP_TOO_DEEP;
		trace_begin(&self.trace, &walk->regs);
		if (self.callee && walk->regs.pc == vm->call_stub_return)
			return leave_java(&self);
		/* Native code calls some stubs, but no Java method. */
		if (!hotspot_heap_at(vm, walk->regs.pc))
			return !steps || self.callee == CALLEE_STUB ?
				       EHPROF_STOP_NONE :
				       EHPROF_STOP_NOT_A_CALL;
		stop = step(&self);
	}
	return stop;
}
