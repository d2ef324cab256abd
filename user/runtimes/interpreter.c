// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps an interpreter's functions, and weaves them into native stacks. */
#include "runtimes/interpreter.h"

#include <unistd.h>

#include "ehprof/ring.h"
#include "util/clock.h"

#define MAX_BYTES (32u << 20)
/* Above this, functions that no sample has shown for a while are dropped. */
#define TIDY_BYTES (2u << 20)
#define IDLE_NS (600 * NS_PER_SECOND)
#define SWEEP_NS (60 * NS_PER_SECOND)
#define MAX_TRIES 3

struct function {
	struct code_key key;
	struct script_code *code;
	uint64_t seen_ns;
	unsigned int tries;
	bool wanted;
};

bool memory_read(int memory, uint64_t address, void *out, size_t size)
{
	return address >> 62 == 0 &&
	       pread(memory, out, size, (off_t)address) == (ssize_t)size;
}

bool memory_number(int memory, uint64_t address, size_t size, uint64_t *value)
{
	*value = 0;
	return memory_read(memory, address, value, size);
}

void script_code_free(struct script_code *code)
{
	if (!code)
		return;
	buf_free(&code->name);
	buf_free(&code->file);
	buf_free(&code->lines);
	free(code);
}

static bool has_fingerprint(const struct ehprof_script *script, int memory,
			    const struct code_key *key)
{
	bool is_64bit = script->isa == EHPROF_ISA_X86_64 ||
			script->isa == EHPROF_ISA_ARM64;
	uint32_t fingerprint = 0;

	for (size_t i = 0; i < EHPROF_SCRIPT_TRAITS; i++) {
		const struct ehprof_path *path = &script->traits[i];
		uint64_t value = key->address;

		for (size_t j = 0; j < path->nr_loads; j++) {
			size_t size = is_64bit ? 8 : 4;

			value += (uint64_t)(int64_t)path->offset[j];
			if (j + 1 == path->nr_loads)
				size = path->size;
			if (!memory_number(memory, value, size, &value))
				return false;
		}
		if (path->nr_loads)
			fingerprint = ehprof_fingerprint(fingerprint, value);
	}
	return fingerprint == key->fingerprint;
}

struct script_code *interpreter_read(const struct interpreter *interpreter,
				     int memory, const struct code_key *key)
{
	struct script_code *code = xcalloc(1, sizeof(*code));

	/* Checked last, since the process runs on while it is read. */
	if (interpreter->language->read_code(interpreter, memory, key->address,
					     code) &&
	    has_fingerprint(&interpreter->script, memory, key))
		return code;
	script_code_free(code);
	return NULL;
}

static size_t code_bytes(const struct script_code *code)
{
	return !code ? 0 :
		       sizeof(*code) + code->name.capacity +
			       code->file.capacity + code->lines.capacity;
}

static void function_free(struct functions *functions,
			  struct function *function)
{
	functions->bytes -= sizeof(*function) + code_bytes(function->code);
	script_code_free(function->code);
	free(function);
}

void functions_free(struct functions *functions)
{
	map_for_each(slot, &functions->known)
		function_free(functions, slot->pointer);
	map_free(&functions->known);
	vec_free(&functions->wanted);
}

static void sweep(struct functions *functions, uint64_t now_ns)
{
	struct map kept = { 0 };

	if (functions->bytes < TIDY_BYTES ||
	    now_ns - functions->swept_ns < SWEEP_NS)
		return;
	functions->swept_ns = now_ns;
	map_for_each(slot, &functions->known) {
		struct function *function = slot->pointer;

		if (now_ns - function->seen_ns < IDLE_NS)
			map_add(&kept, slot->key)->pointer = function;
		else
			function_free(functions, function);
	}
	map_free(&functions->known);
	functions->known = kept;
}

static bool has_key(const struct map_slot *slot, const void *key)
{
	const struct function *function = slot->pointer;

	return !memcmp(&function->key, key, sizeof(function->key));
}

static uint64_t key_hash(const struct code_key *key)
{
	return hash_bytes(key, sizeof(*key), 0);
}

static struct function *find(const struct functions *functions,
			     const struct code_key *key)
{
	struct map_slot *slot =
		map_find(&functions->known, key_hash(key), has_key, key);

	return slot ? slot->pointer : NULL;
}

static struct code_key key_at(const struct runtime_stack *stack, size_t word)
{
	return (struct code_key){
		.address = EHPROF_SCRIPT_CODE(stack->script[word]),
		.fingerprint =
			EHPROF_SCRIPT_FINGERPRINT(stack->script[word + 1]),
		.object = EHPROF_SCRIPT_ID(stack->script[0]),
	};
}

void functions_want(struct functions *functions,
		    const struct runtime_stack *stack)
{
	uint64_t now_ns = clock_monotonic_ns();

	sweep(functions, now_ns);
	for (size_t word = 1; word + 1 < stack->nr_script; word += 2) {
		struct code_key key = key_at(stack, word);
		struct function *function = find(functions, &key);

		if (!key.fingerprint ||
		    (!function && functions->bytes >= MAX_BYTES))
			continue;
		if (!function) {
			function = xcalloc(1, sizeof(*function));
			function->key = key;
			functions->bytes += sizeof(*function);
			map_add(&functions->known, key_hash(&key))->pointer =
				function;
		}
		function->seen_ns = now_ns;
		if (function->code || function->wanted ||
		    function->tries == MAX_TRIES)
			continue;
		function->wanted = true;
		function->tries++;
		vec_push(&functions->wanted, key);
	}
}

void functions_put(struct functions *functions, const struct code_key *key,
		   struct script_code *code)
{
	struct function *function = find(functions, key);

	if (function)
		function->wanted = false;
	if (!function || function->code || functions->bytes >= MAX_BYTES) {
		script_code_free(code);
		return;
	}
	function->code = code;
	functions->bytes += code_bytes(code);
}

struct weaver {
	const struct interpreter *interpreter;
	const struct functions *functions;
	const struct runtime_stack *stack;
	struct profile *profile;
	uint32_t mapping;
	size_t word; /* the next frame's */
	uint32_t *out;
};

static bool is_in_loop(const struct interpreter *interpreter, uint64_t frame)
{
	uint64_t offset = EHPROF_FRAME_OFFSET(frame);

	if (!(frame & EHPROF_FRAME_IN_OBJECT) ||
	    EHPROF_FRAME_ID(frame) != interpreter->script.id)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(interpreter->loop); i++)
		if (offset >= interpreter->loop[i].start &&
		    offset < interpreter->loop[i].end)
			return true;
	return false;
}

static bool is_entry(const struct weaver *weaver, size_t word)
{
	return weaver->interpreter->language->is_entry(
		weaver->interpreter,
		EHPROF_SCRIPT_MARK(weaver->stack->script[word]));
}

static bool has_frames(const struct weaver *weaver)
{
	return weaver->word + 1 < weaver->stack->nr_script;
}

static void add_frame(struct weaver *weaver, size_t word)
{
	const struct language *language = weaver->interpreter->language;
	struct code_key key = key_at(weaver->stack, word);
	const struct function *function = find(weaver->functions, &key);
	const struct script_code *code = function ? function->code : NULL;
	struct source_frame frame = { .name = language->unknown_function };

	if (!key.address || (code && code->hidden))
		return;
	if (code) {
		frame.name = buf_text(&code->name);
		frame.file = buf_text(&code->file);
		frame.start_line = code->start_line;
		frame.line = language->line_at(
			weaver->interpreter, code, key.address,
			EHPROF_SCRIPT_POSITION(
				weaver->stack->script[word + 1]));
	}
	frame.system_name = frame.name;
	*weaver->out++ = profile_add_location(weaver->profile, FRAME_SCRIPT,
					      weaver->mapping, 0, &frame, 1);
}

/* Adds the frames that one call of the loop runs, or else all that are left. */
static void add_frames(struct weaver *weaver, bool all)
{
	static const struct source_frame cut = {
		.name = "[truncated: interpreter's stack]"
	};

	while (has_frames(weaver)) {
		size_t word = weaver->word;

		weaver->word += 2;
		add_frame(weaver, word);
		if (!has_frames(weaver) &&
		    EHPROF_SCRIPT_END(weaver->stack->script[0]) !=
			    EHPROF_END_OUTERMOST)
			*weaver->out++ = profile_add_location(
				weaver->profile, FRAME_MARKER, 0, 0, &cut, 1);
		if (!all && is_entry(weaver, word))
			break;
	}
}

/*
 * Calls of the loop and runs of frames pair up from the leaf. A call too many
 * is one that has yet to link its frame in, or has just taken it out.
 */
static bool leaf_call_is_idle(const struct weaver *weaver, size_t nr_calls)
{
	size_t nr_entries = 0;

	for (size_t word = 1; word + 1 < weaver->stack->nr_script; word += 2)
		nr_entries += is_entry(weaver, word);
	return nr_calls == nr_entries + 1 &&
	       EHPROF_SCRIPT_END(weaver->stack->script[0]) ==
		       EHPROF_END_OUTERMOST;
}

size_t interpreter_expand(const struct interpreter *interpreter,
			  struct functions *functions,
			  const struct runtime_stack *stack,
			  struct profile *profile, uint32_t *locations)
{
	const struct profile_mapping mapping = {
		.file = profile_intern(profile, interpreter->language->mapping),
		.has_functions = true,
		.has_files = true,
		.has_lines = true,
	};
	struct weaver weaver = { .interpreter = interpreter,
				 .functions = functions,
				 .stack = stack,
				 .profile = profile,
				 .mapping =
					 profile_add_mapping(profile, &mapping),
				 .word = 1,
				 .out = locations };
	uint32_t *native = locations + stack->nr_script;
	size_t nr_calls = 0;
	bool idle;

	memmove(native, locations, stack->nr_user * sizeof(*native));
	for (size_t i = 0; i < stack->nr_user; i++)
		nr_calls += is_in_loop(interpreter, stack->user[i]);
	idle = leaf_call_is_idle(&weaver, nr_calls);
	for (size_t i = 0; i < stack->nr_user; i++) {
		if (is_in_loop(interpreter, stack->user[i])) {
			if (!idle)
				add_frames(&weaver, false);
			idle = false;
		}
		*weaver.out++ = native[i];
	}
	/* These lie beyond the place where the native stack was cut. */
	add_frames(&weaver, true);
	return (size_t)(weaver.out - locations);
}
