/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One pass along every path from an address, given the frame there. It marks
 * the nodes with their frames, and gathers what speaks for and against them.
 */
#ifndef EHPROF_CFI_DERIVE_DATAFLOW_H
#define EHPROF_CFI_DERIVE_DATAFLOW_H

#include "cfi/derive/cfg.h"

#define CALL_ALIGNMENT 16

enum contradiction_kind {
	ODD_CODE, /* legal, but what the start of another function looks like */
	INVALID_CODE, /* data, or an instruction that is not understood */
	MISALIGNED_CALL, /* a call that surely breaks the convention */
	LOST_RETURN_ADDRESS, /* the return address is nowhere */
	UNBALANCED_STACK, /* it leaves with the stack pointer elsewhere */
	CONFLICTING_FRAMES, /* two paths bring frames that disagree */
};

struct contradiction {
	enum contradiction_kind kind;
	node_id call; /* the last on the path */
	node_id other_call; /* the last on the path that it conflicts with */
	bool prompt; /* a call before @call cannot be the cause */
	bool certain; /* nothing but padding lies between it and the call */
};

struct evidence {
	/* A path returns, or joins accepted code, with the right frame. */
	bool proven;
	bool leaves; /* by a jump that could be a tail call */
	bool switches; /* by an indirect jump within a frame */
	bool gave_up; /* on a path, for want of a CFA or of steps */
	bool calls; /* with a properly aligned stack */
	bool imports; /* jumps through the GOT */
	bool misaligned; /* calls with a misaligned stack */
	bool borrows; /* uses a register that only its caller has set */
	bool overdraws; /* i386: branches with less of a frame than it began with */
	bool writes_above; /* stores above the CFA, where only arguments lie */
	bool sloppy; /* a preserved register is not preserved */
};

/* A path that is yet to be followed. */
struct path {
	uint32_t address;
	frame_id frame;
	node_id last_call;
	uint16_t bound; /* the last constant compared with, plus one */
	bool after_call;
	/* One constant that is set before the branch or call, unless it is 0. */
	uint8_t constant_reg;
	uint32_t constant;
	/* i386: the stack pointer with no arguments pushed, or 0 if unknown. */
	int32_t body_sp;
	node_id unpopped; /* i386: the last call, while its arguments lie there */
};

struct undo {
	node_id node;
	struct mark mark;
};

/* Data that an instruction reads, among the code. */
struct literal {
	uint32_t start, size;
};

struct pop {
	node_id call;
	uint8_t words;
};

struct dataflow {
	/* Set by the caller. */
	struct cfg *cfg;
	struct dataflow *probe; /* for callees; NULL if this is the probe */
	uint32_t limit; /* a jump that leaves no frame is not followed past it */
	bool is_guess; /* stop if the frame at the start must be wrong */
	bool poison; /* where paths disagree, forget the frame */

	/* The results. */
	struct evidence evidence;
	bool is_void; /* it stopped early, so its marks are incomplete */
	VEC(struct contradiction) contradictions;
	VEC(struct literal) literals;
	VEC(uint32_t) callees; /* those that only the GOT shows */
	VEC(struct pop)
	excess; /* what is left on the stack, after which call */
	VEC(struct undo) undo;

	/* Sets the callee kind of a node, by running @probe from there. */
	void (*probe_callee)(struct dataflow *pass, node_id id);
	uint32_t start;
	int32_t start_sp;
	bool has_called;
	bool has_long_insn; /* other than a call, which Thumb-1 has not */
	VEC(struct path) branches, returns;
};

/* A path that is being followed. */
struct cursor {
	struct dataflow *pass;
	const struct insn_decoder *arch;
	struct path path; /* its frame may be out of date */
	struct frame frame;
	bool may_have_changed; /* since it was that of @path */
	struct constants constants;
	node_id node;
	struct insn insn;
	uint8_t compared; /* the register last compared with the stack pointer */
	uint8_t slot_dst; /* what this instruction's delay slot sets, or NO_REG */
	bool popped; /* it has just taken a frame down */

	/* ARM: the frame if the last few instructions' condition holds. */
	struct frame shadow;
	uint8_t shadow_condition;
	uint8_t it_state;
};

static inline struct mark *dataflow_mark(const struct dataflow *pass,
					 node_id id)
{
	return &cfg_node(pass->cfg, id)
			->marks[pass->probe ? LAYER_MAIN : LAYER_PROBE];
}

static inline void path_keep_constant(struct path *path,
				      const struct constants *constants,
				      uint8_t reg)
{
	if (constants->known & REG_BIT(reg)) {
		path->constant_reg = reg;
		path->constant = constants->value[reg];
	}
}

/* The stack pointer's offset from the CFA, before a node. */
static inline int32_t dataflow_sp(const struct dataflow *pass, node_id id)
{
	return cfg_frame(pass->cfg, dataflow_mark(pass, id)->frame)
		->base[BASE_SP];
}

/* The mark of a node, for writing. */
struct mark *dataflow_change(struct dataflow *pass, node_id id);
/* Puts back every mark that has changed. */
void dataflow_undo(struct dataflow *pass);

void dataflow_add_contradiction(struct dataflow *pass,
				struct contradiction contradiction);
/* Likewise, for one that the cursor has just met. */
void dataflow_contradict(const struct cursor *at, enum contradiction_kind kind,
			 bool prompt);
/* Notes that the path returns, or joins accepted code, with the right frame. */
void dataflow_prove(const struct cursor *at, bool sloppy);
/* Queues the path that goes on at @address. */
void dataflow_fork(const struct cursor *at, uint32_t address,
		   const struct frame *frame);

/* Puts into the cursor's instruction what it loads from the GOT, or calls. */
void dataflow_resolve_got(struct cursor *at);

void dataflow_run(struct dataflow *pass, uint32_t address,
		  const struct frame *frame);
void dataflow_free(struct dataflow *pass);

/*
 * Follows the instruction to wherever it sends control, in the @frame that it
 * leaves. Returns whether the next instruction is among those places.
 */
bool dataflow_branch(struct cursor *at, struct frame *frame,
		     const struct constants *before);

/* The rest is for i386, in dataflow_pops.c. */

/* Takes what the cursor's callee pops off the @frame that follows the call. */
void callee_pops_apply(const struct cursor *at, struct frame *frame);

/* False if the cursor has surely run on past a call that never returns. */
bool callee_pops_check_arguments(struct cursor *at, const struct frame *frame);

/* On the path after @call, the stack pointer is at @sp instead of @expected. */
void callee_pops_note_offset(const struct cursor *at, node_id call, int32_t sp,
			     int32_t expected);
/* What some call has to pop for the finished @pass to hold; else call 0. */
struct pop callee_pops_explain(const struct dataflow *pass);
/* Whether a returned structure could be all that is wrong with the @pass. */
bool callee_pops_may_explain(const struct dataflow *pass);

/* Forms a first view of the alignment from the bytes of the range. */
void callee_pops_survey(struct cfg *cfg);
/* GCC calls ___tls_get_addr() in the middle of pushing another call's arguments. */
bool callee_pops_is_tls_call(const struct cfg *cfg, node_id call);
/* Learns from a @call that lies on a path that returns properly. */
void callee_pops_count_call(const struct dataflow *pass, node_id call);
/*
 * Whether calls align the stack to 16 bytes. The ABI asks for that, but BusyBox
 * and other small programs are built without.
 */
bool callee_pops_stack_is_aligned(const struct cfg *cfg);

#endif
