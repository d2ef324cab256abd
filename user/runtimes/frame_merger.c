// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Completes a stack: names its JIT code, merges an interpreter's frames into it,
 * and marks each place where frames may be missing.
 */
#include "runtimes/runtime_table.h"

#include "symbols/demangle.h"
#include "util/text.h"

#define MARKER_GAP "[callers may be missing]"
#define MARKER_NO_INTERP_FRAMES "[script frames missing]"
/* How CPython names the trampolines that -X perf puts under each function. */
#define TRAMPOLINE_PREFIX "py::"

struct script_frame {
	uint32_t location;
	bool is_shown, ends_call;
};

struct frame_merger {
	struct runtime_table *table;
	struct runtime_process
		*process; /* NULL for a stack of native frames alone */
	struct runtime_stack *stack;
	struct profile *profile;
	uint32_t *out;
	bool reaches_root;

	/* The interpreter whose frames the sample has, or NULL. */
	const struct interpreter *interpreter;
	VEC(struct script_frame) frames;
	size_t next_frame;
	bool skips_call; /* the next call of its loop runs no frame */
	bool interp_is_marked;

	const struct runtime_ops
		*jit_runtime; /* of the run of JIT frames in hand */
	bool has_jit_name;
};

static void add_marker(struct frame_merger *x, const char *text,
		       enum ehprof_stop_reason reason)
{
	const struct source_frame frame = { .name = text };

	*x->out++ =
		profile_add_location(x->profile, FRAME_MARKER, 0, 0, &frame, 1);
	if (x->stack->stop_reason == EHPROF_STOP_OUTERMOST)
		x->stack->stop_reason = reason;
}

/* The DSO whose interpreter's loop @frame is in, or NULL. */
static const struct runtime_dso *loop_at(const struct frame_merger *x,
					 uint64_t frame)
{
	const struct runtime_dso *dso = runtime_table_dso(x->table, frame);

	return dso && code_ranges_holds(&dso->interpreter.loop,
					EHPROF_FRAME_OFFSET(frame)) ?
		       dso :
		       NULL;
}

static bool is_followed(const struct frame_merger *x,
			const struct runtime_dso *dso)
{
	return dso && &dso->interpreter == x->interpreter;
}

static bool has_interp_frames(const struct frame_merger *x)
{
	return x->interpreter && x->next_frame < x->frames.count;
}

static bool interp_is_complete(const struct frame_merger *x)
{
	return EHPROF_INTERP_STOP_REASON(x->stack->interp[0]) ==
	       EHPROF_STOP_OUTERMOST;
}

static bool is_in_coroutine(const struct frame_merger *x)
{
	for (size_t i = 0; i < x->stack->nr_user; i++) {
		const struct runtime_dso *dso =
			runtime_table_dso(x->table, x->stack->user[i]);

		if (dso && dso->switches.starts_interp_stacks)
			return true;
	}
	return false;
}

/* Returns their number. */
static size_t count_calls(const struct frame_merger *x,
			  struct interp_stack *script, uint32_t id)
{
	size_t total = 0;

	vec_push(&script->calls, 0);
	for (size_t i = 0; i < x->stack->nr_user; i++) {
		uint64_t frame = x->stack->user[i];
		uint64_t offset = EHPROF_FRAME_OFFSET(frame);

		if (frame != EHPROF_FRAME(id, offset))
			continue;
		if (code_ranges_holds(&script->interpreter->resume, offset)) {
			vec_push(&script->calls, 0);
		} else if (code_ranges_holds(&script->interpreter->loop,
					     offset)) {
			script->calls.items[script->calls.count - 1]++;
			total++;
		}
	}
	return total;
}

static struct script_frame describe(struct frame_merger *x,
				    const struct interp_stack *script,
				    size_t index)
{
	const struct runtime_ops *runtime = script->interpreter->runtime;
	const struct interp_code *code = script->entries[index].code;
	const struct profile_mapping mapping = {
		.file = profile_intern(x->profile, runtime->mapping),
		.has_functions = true,
		.has_files = true,
		.has_lines = true,
	};
	struct source_frame frame = { .name = runtime->unknown_function };
	struct script_frame out = { .ends_call =
					    script->entries[index].ends_call };

	if (code) {
		frame.name = buf_text(&code->name);
		frame.file = buf_text(&code->file);
		frame.start_line = code->start_line;
	}
	out.is_shown = !(code && code->hidden) &&
		       runtime->describe(script, index, &frame);
	frame.system_name = frame.name;
	if (out.is_shown)
		out.location = profile_add_location(
			x->profile, FRAME_SCRIPT,
			profile_add_mapping(x->profile, &mapping), 0, &frame,
			1);
	return out;
}

/* Calls of the loop and runs of frames pair up from the leaf. */
static void pair_calls(struct frame_merger *x)
{
	const struct runtime_stack *stack = x->stack;
	uint32_t id = EHPROF_INTERP_ID(stack->interp[0]);
	const struct runtime_dso *dso = map_get(&x->table->dsos, id);
	struct interp_stack script = { .count = (stack->nr_interp - 1) / 2,
				       .is_complete = interp_is_complete(x),
				       .native_is_complete = x->reaches_root };
	AUTO_FREE struct interp_entry *entries = script.entries =
		xcalloc(script.count + 1, sizeof(*entries));
	size_t nr_calls, nr_runs = 0;
	bool is_arranged;
	LOCKED(&name_budget_lock);

	if (!dso || !dso->interpreter.runtime)
		return;
	script.interpreter = &dso->interpreter;
	for (size_t i = 0, word = 1; i < script.count; i++, word += 2) {
		entries[i].key = interp_frames_key(stack, word);
		entries[i].code = interp_frames_find(&x->process->frames,
						     &entries[i].key);
		entries[i].flags =
			EHPROF_INTERP_FRAME_FLAGS(stack->interp[word]);
		entries[i].position =
			EHPROF_INTERP_POSITION(stack->interp[word + 1]);
	}
	nr_calls = count_calls(x, &script, id);
	is_arranged = dso->interpreter.runtime->arrange(&script);
	vec_free(&script.calls);
	for (size_t i = 0; i < script.count; i++)
		nr_runs += entries[i].ends_call;
	/* With a call too few, there is no telling which frames are whose. */
	if (!is_arranged || (x->reaches_root && nr_runs > nr_calls))
		return;
	x->interpreter = &dso->interpreter;
	/* A call too many has yet to link its frame in, or has taken it out. */
	x->skips_call = nr_calls == nr_runs + 1 && script.is_complete &&
			!is_in_coroutine(x);
	for (size_t i = 0; i < script.count; i++)
		vec_push(&x->frames, describe(x, &script, i));
}

/* Adds the frames that one call of the loop runs, or else all that are left. */
static void add_interp_frames(struct frame_merger *x, bool all)
{
	while (has_interp_frames(x)) {
		struct script_frame frame = x->frames.items[x->next_frame++];

		if (frame.is_shown)
			*x->out++ = frame.location;
		if (!has_interp_frames(x) && !interp_is_complete(x)) {
			add_marker(x, MARKER_NO_INTERP_FRAMES,
				   EHPROF_STOP_NO_INTERP_FRAMES);
			x->interp_is_marked = true;
		}
		if (!all && frame.ends_call)
			break;
	}
}

/* Returns false if this call of a loop has no frames to show for it. */
static bool add_call(struct frame_merger *x, const struct runtime_dso *dso)
{
	if (!is_followed(x, dso))
		return false;
	if (x->skips_call) {
		x->skips_call = false;
		return true;
	}
	if (!has_interp_frames(x))
		return x->interp_is_marked;
	add_interp_frames(x, false);
	return true;
}

/* The root is left out: it is a program's entry, and never runs interpreted code. */
static bool is_outermost_call(const struct frame_merger *x, size_t index,
			      const struct runtime_dso *dso)
{
	size_t end = x->stack->nr_user - x->reaches_root;

	for (size_t i = index + 1; i < end; i++)
		if (loop_at(x, x->stack->user[i]) == dso)
			return false;
	return index < end;
}

static bool skips_caller(const struct frame_merger *x, size_t index)
{
	uint64_t frame = x->stack->user[index];
	const struct runtime_dso *dso = runtime_table_dso(x->table, frame);

	return dso && index + 1 < x->stack->nr_user &&
	       code_ranges_holds(&dso->switches.skips_caller,
				 EHPROF_FRAME_OFFSET(frame));
}

/*
 * One marker stands for all of an interpreter's frames. It goes just outside the
 * outermost call, which keeps a flame graph in one piece and a leaf a leaf.
 */
static void add_native_frame(struct frame_merger *x, size_t index,
			     uint32_t location)
{
	const struct runtime_dso *dso = loop_at(x, x->stack->user[index]);
	bool is_missing = dso && !add_call(x, dso);

	*x->out++ = location;
	if (is_missing && is_outermost_call(x, index, dso)) {
		add_marker(x, MARKER_NO_INTERP_FRAMES,
			   EHPROF_STOP_NO_INTERP_FRAMES);
		runtime_table_add_hint(x->table, dso->interp_hint);
	} else if (skips_caller(x, index)) {
		add_marker(x, MARKER_GAP, EHPROF_STOP_POSSIBLE_GAP);
	}
}

static uint32_t jit_location(struct profile *profile, uint64_t address,
			     const struct buf *name)
{
	const struct profile_mapping mapping = {
		.limit = EHPROF_FRAME_IN_DSO,
		.file = profile_intern(profile, MAPPING_JIT),
		.has_functions = true,
	};
	struct source_frame frame = { .system_name = buf_text(name) };
	AUTO_BUF struct buf readable = { 0 };

	demangle_add(&readable, frame.system_name);
	frame.name = buf_text(&readable);
	return profile_add_location(profile, FRAME_JIT,
				    profile_add_mapping(profile, &mapping),
				    address, &frame, name->size > 0);
}

/* A fork starts a new map, which lacks the trampolines that it inherits. */
static bool is_trampoline(const struct frame_merger *x, size_t index,
			  const struct buf *name)
{
	const struct runtime_dso *callee =
		index ? loop_at(x, x->stack->user[index - 1]) : NULL;

	if (name->size)
		return text_starts_with(name->data, TRAMPOLINE_PREFIX);
	return callee && callee->interpreter.runtime;
}

static void mark_gap(struct frame_merger *x, const struct jit_code *code)
{
	if (code->prologue == JIT_PROLOGUE_SETS_FP ||
	    gap_checks_trust(&x->process->gap_checks, x->jit_runtime))
		return;
	add_marker(x, MARKER_GAP, EHPROF_STOP_POSSIBLE_GAP);
	if (x->jit_runtime)
		runtime_table_add_hint(x->table, x->jit_runtime->gap_hint);
}

/* Returns false if the frames beyond this one rest on a wrong guess. */
static bool add_jit_frame(struct frame_merger *x, size_t index)
{
	struct runtime_stack *stack = x->stack;
	struct jit_code code = { .same_until_ns = UINT64_MAX };
	uint64_t frame = stack->user[index];
	uint64_t address = EHPROF_FRAME_ADDRESS(frame);
	bool trampoline;

	if (!index || stack->user[index - 1] & EHPROF_FRAME_IN_DSO)
		x->jit_runtime = runtime_table_jit_runtime(x->table, x->process,
							   stack, index);
	if (x->process->jit)
		x->has_jit_name |=
			jit_symbols_find(jit_files_symbols(x->process->jit),
					 address, stack->time_ns, &code);
	stack->same_until_ns = MIN(stack->same_until_ns, code.same_until_ns);
	trampoline = is_trampoline(x, index, &code.name);
	/* It would repeat the function that the interpreter's frames show. */
	if (!trampoline || !x->interpreter)
		*x->out++ = jit_location(x->profile, address, &code.name);
	buf_free(&code.name);
	if (frame & EHPROF_FRAME_MAY_SKIP)
		mark_gap(x, &code);
	return trampoline || !(frame & EHPROF_FRAME_GUESSED);
}

static void find_jit_runtime(struct runtime_table *table,
			     const struct runtime_stack *stack)
{
	for (size_t i = 0; table->dsos.count && i < stack->nr_user; i++) {
		const struct runtime_dso *dso =
			runtime_table_dso(table, stack->user[i]);

		if (dso && dso->jit_runtime) {
			runtime_table_process(table, stack)->jit_runtime =
				dso->jit_runtime;
			return;
		}
	}
}

/* The unwind stops there if the code keeps no frame pointer. */
static bool stops_at_first_jit_frame(const struct runtime_stack *stack)
{
	size_t first = 0;

	while (stack->user[first] & EHPROF_FRAME_IN_DSO)
		first++;
	return first + 1 == stack->nr_user;
}

size_t frame_merger_run(struct runtime_table *table,
			struct runtime_stack *stack, bool has_jit_code,
			struct profile *profile, uint32_t *locations)
{
	struct frame_merger x = { .table = table,
				  .stack = stack,
				  .profile = profile,
				  .out = locations,
				  .reaches_root = stack->stop_reason ==
						  EHPROF_STOP_OUTERMOST };
	/* The output never catches up with the input, once that is at the end. */
	uint32_t *native =
		locations + RUNTIME_MAX_LOCATIONS(stack) - stack->nr_user;
	/* No flag would help a walked process that was gone before it was read. */
	bool is_walked = WITH_WALKERS && has_jit_code && table->walkers &&
			 walkers_serve(table->walkers, stack);

	find_jit_runtime(table, stack);
	if (has_jit_code || stack->nr_interp)
		x.process = runtime_table_process(table, stack);
	if (stack->nr_interp)
		pair_calls(&x);
	memmove(native, locations, stack->nr_user * sizeof(*native));
	for (size_t i = 0; i < stack->nr_user; i++) {
		if (stack->user[i] & EHPROF_FRAME_IN_DSO) {
			add_native_frame(&x, i, native[i]);
		} else if (frame_is_walked(stack->user[i]) && table->walkers) {
			*x.out++ = walkers_location(table->walkers, stack,
						    stack->user[i], profile);
		} else if (!add_jit_frame(&x, i)) {
			stack->stop_reason = EHPROF_STOP_NO_FRAME_POINTER;
			break;
		}
	}
	/* These lie beyond the place where the native stack was truncated. */
	add_interp_frames(&x, true);
	vec_free(&x.frames);
	if (has_jit_code) {
		x.process->nr_jit_stacks++;
		x.process->nr_unreadable +=
			!is_walked &&
			(!x.has_jit_name || stops_at_first_jit_frame(stack));
	}
	return (size_t)(x.out - locations);
}
