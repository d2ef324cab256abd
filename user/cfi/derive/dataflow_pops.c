// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls on i386, where a callee may pop its arguments: all of them if it is
 * stdcall, and the pointer to the result if it returns a structure.
 *
 * A callee in the same binary shows that in its "ret". Any other is taken to pop
 * nothing, which a path that returns with the stack balanced proves of every call
 * on it. Where the stack pointer turns out too low, one of them has popped.
 */
#include "cfi/derive/dataflow.h"

#include "arch/pattern.h"

#define WORD 4
#define MAX_SCAN_STEPS 400
#define MAX_SCAN_PATHS 64
#define SURVEY_BYTES 1024
#define MAX_CHAIN 256
#define MAX_ASSUMED_WORDS 8
#define MAX_DEFERRED_BYTES 32

/* A call in four is aligned by chance, so one that is not weighs far more. */
#define MISALIGNED_WEIGHT 16
#define MAX_ALIGNMENT_SCORE 64
#define TRUSTED_ALIGNMENT_SCORE 6

/* Paths after calls come last, as they can run into the next function. */
struct scan {
	struct {
		uint32_t address;
		bool after_call, done;
	} paths[MAX_SCAN_PATHS];
	unsigned int count;
};

static void scan_add(struct scan *scan, uint32_t address, bool after_call)
{
	unsigned int i = 0;

	while (i < scan->count && scan->paths[i].address != address)
		i++;
	if (i < scan->count || i == MAX_SCAN_PATHS)
		return;
	scan->paths[i].address = address;
	scan->paths[i].after_call = after_call;
	scan->paths[scan->count++].done = false;
}

static bool scan_next(struct scan *scan, uint32_t *address)
{
	for (int after_call = 0; after_call < 2; after_call++) {
		for (unsigned int i = 0; i < scan->count; i++) {
			if (scan->paths[i].done ||
			    scan->paths[i].after_call != after_call)
				continue;
			scan->paths[i].done = true;
			*address = scan->paths[i].address;
			return true;
		}
	}
	return false;
}

/* What the nearest return pops, in words. It makes no nodes: they are few. */
static uint8_t scan_callee(struct cfg *cfg, uint32_t address)
{
	const struct program *program = cfg->program;
	struct scan scan;

	scan.count = 0;
	for (int i = 0; i < MAX_SCAN_STEPS && cfg->budget-- > 0; i++) {
		struct insn insn = insn_blank();

		program->arch->decode(program->code, address, &insn);
		address += insn.size;
		if (insn.flow == FLOW_RETURN)
			return insn.target % WORD ?
				       POPS_UNKNOWN :
				       MIN(insn.target / WORD, POPS_UNKNOWN);
		if (insn.flow == FLOW_JUMP)
			scan_add(&scan, insn.target, false);
		if (insn_is_call(&insn))
			scan_add(&scan, address, true);
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_SYSCALL &&
		    !insn.condition && !scan_next(&scan, &address))
			break;
	}
	return POPS_UNKNOWN;
}

static uint8_t words_popped_by(struct cfg *cfg, const struct insn *call)
{
	node_id id = call->flow == FLOW_CALL ? cfg_get(cfg, call->target) : 0;
	struct node *callee = cfg_node(cfg, id);

	if (!id)
		return POPS_UNKNOWN;
	if (!callee->is_scanned)
		callee->pops = scan_callee(cfg, callee->address);
	callee->is_scanned = true;
	return callee->pops;
}

void callee_pops_apply(const struct cursor *at, struct frame *frame)
{
	struct constants constants = { .loaded_reg = NO_REG };
	uint8_t words = words_popped_by(at->pass->cfg, &at->insn);
	struct insn pop = insn_blank();

	if (words == POPS_UNKNOWN)
		words = dataflow_mark(at->pass, at->node)->pops;
	if (!words)
		return;
	insn_set(&pop, OP_ADD, at->arch->sp, at->arch->sp,
		 (int64_t)words * WORD);
	frame_step(at->arch, frame, &constants, &pop);
}

/*
 * A compiler pops a call's arguments before the next branch or aligned label, and
 * GCC lets only so many pile up. After a call that never returns it pops none, and
 * the code that follows belongs to a frame without them.
 */
bool callee_pops_check_arguments(struct cursor *at, const struct frame *frame)
{
	struct path *path = &at->path;
	const struct insn *insn = &at->insn;
	int32_t sp = frame->base[BASE_SP];
	int32_t call_sp = dataflow_sp(at->pass, path->unpopped);
	bool branches = insn->flow == FLOW_INDIRECT_JUMP ||
			(insn->flow == FLOW_JUMP && insn->condition);

	if (sp == NOWHERE || sp > path->body_sp)
		path->body_sp = 0;
	if (!path->body_sp || sp > call_sp)
		path->unpopped = 0;
	if (path->unpopped &&
	    (branches || insn->padding ||
	     (insn_is_call(insn) && sp < call_sp &&
	      (int64_t)path->body_sp - call_sp >= MAX_DEFERRED_BYTES))) {
		dataflow_add_contradiction(
			at->pass,
			(struct contradiction){ .kind = ODD_CODE,
						.call = path->unpopped,
						.prompt = true });
		path->unpopped = path->body_sp = 0;
		return !insn->padding;
	}
	if (branches && sp != NOWHERE && !frame_is_empty(at->arch, frame))
		path->body_sp = sp;
	else if (insn_is_call(insn) && path->body_sp &&
		 sp < (path->unpopped ? call_sp : path->body_sp))
		path->unpopped = at->node;
	return true;
}

void callee_pops_note_offset(const struct cursor *at, node_id call, int32_t sp,
			     int32_t expected)
{
	int64_t bytes = (int64_t)expected - sp;

	if (at->arch->callee_may_pop && call && sp != NOWHERE && bytes > 0 &&
	    bytes <= MAX_ASSUMED_WORDS * WORD && !(bytes % WORD) &&
	    at->pass->excess.count < MAX_CHAIN)
		vec_push(&at->pass->excess, (struct pop){ call, bytes / WORD });
}

bool callee_pops_may_explain(const struct dataflow *pass)
{
	vec_for_each(excess, &pass->excess) {
		if (excess->words == 1)
			return true;
	}
	return false;
}

static const struct node *callee_of(const struct cfg *cfg, node_id call)
{
	const struct insn *insn = &cfg_node(cfg, call)->insn;

	return cfg_node(
		cfg, insn->flow == FLOW_CALL ? cfg_find(cfg, insn->target) : 0);
}

static bool pops_unknown(const struct cfg *cfg, node_id call)
{
	const struct node *callee = callee_of(cfg, call);

	return !callee->is_scanned || callee->pops == POPS_UNKNOWN;
}

/* Then it is rather a call that never returns, before the next function. */
static bool pops_frame(const struct dataflow *pass, node_id call, int words)
{
	return (int64_t)dataflow_sp(pass, call) + (int64_t)words * WORD >=
	       -WORD;
}

static void set_score(struct cfg *cfg, int score)
{
	cfg->alignment_score =
		MAX(MIN(score, MAX_ALIGNMENT_SCORE), -MAX_ALIGNMENT_SCORE);
}

/*
 * With an aligned stack, only the last unknown callee can have left one word: the
 * call after an earlier one would have shown it. Else it must be the only one.
 */
static node_id find_cause(const struct dataflow *pass, struct pop excess)
{
	const struct cfg *cfg = pass->cfg;
	bool aligned = excess.words == 1 && callee_pops_stack_is_aligned(cfg);
	node_id call = excess.call, found = 0;

	/* The frame that was guessed at the start could be what is too low. */
	if (!aligned && pass->start_sp != -WORD)
		return 0;
	for (int i = 0; i < MAX_CHAIN; i++) {
		const struct mark *mark = dataflow_mark(pass, call);

		if (!call || mark->returns || cfg_node(cfg, call)->owner)
			return found;
		if (!pops_unknown(cfg, call)) {
			/* A callee that never returns would look the same. */
			if (callee_of(cfg, call)->callee_kind != CALLEE_RETURNS)
				return 0;
		} else if (found || mark->pops ||
			   pops_frame(pass, call, excess.words)) {
			return 0;
		} else if (aligned) {
			return dataflow_sp(pass, call) % CALL_ALIGNMENT ? 0 :
									  call;
		} else {
			found = call;
		}
		call = mark->last_call;
	}
	return 0;
}

struct pop callee_pops_explain(const struct dataflow *pass)
{
	vec_for_each(excess, &pass->excess) {
		struct pop pop = { find_cause(pass, *excess), excess->words };

		if (pop.call)
			return pop;
	}
	return (struct pop){ 0 };
}

/* After "call", most often "add $N,%esp" drops the arguments and any padding. */
void callee_pops_survey(struct cfg *cfg)
{
	uint8_t bytes[SURVEY_BYTES];
	int score = 0;

	for (uint32_t done = 0; done < cfg->size; done += sizeof(bytes)) {
		size_t size = code_reader_read(cfg->program->code,
					       cfg->start + done, bytes,
					       sizeof(bytes));

		for (size_t i = 0; i + 8 <= size; i++)
			if (bytes[i] == 0xe8 && bytes[i + 5] == 0x83 &&
			    bytes[i + 6] == 0xc4)
				score += bytes[i + 7] % CALL_ALIGNMENT ? -1 : 1;
	}
	set_score(cfg, score);
}

/* The linker finds such a call by its bytes: "lea OFFSET(%ebx),%eax" precedes it. */
bool callee_pops_is_tls_call(const struct cfg *cfg, node_id call)
{
	uint8_t code[7];

	return code_reader_read(cfg->program->code,
				cfg_node(cfg, call)->address - sizeof(code),
				code, sizeof(code)) == sizeof(code) &&
	       (pattern_matches(code, sizeof(code), "8d041d") ||
		pattern_matches(code, sizeof(code), "..8d83"));
}

void callee_pops_count_call(const struct dataflow *pass, node_id call)
{
	struct cfg *cfg = pass->cfg;
	const struct frame *frame =
		cfg_frame(cfg, dataflow_mark(pass, call)->frame);
	struct node *node = cfg_node(cfg, call);
	int score = cfg->alignment_score;

	/* A return from a frame pointer proves nothing of the stack pointer. */
	if (node->is_counted || frame->base[BASE_SP] == NOWHERE ||
	    frame_has_record(frame) || callee_pops_is_tls_call(cfg, call) ||
	    !(pops_unknown(cfg, call) || callee_of(cfg, call)->needs_alignment))
		return;
	node->is_counted = true;
	score += frame->base[BASE_SP] % CALL_ALIGNMENT ? -MISALIGNED_WEIGHT : 1;
	set_score(cfg, score);
}

bool callee_pops_stack_is_aligned(const struct cfg *cfg)
{
	return cfg->alignment_score >= TRUSTED_ALIGNMENT_SCORE;
}
