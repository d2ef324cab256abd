// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps an interpreter's functions, which it reads from the process. */
#include "runtimes/interp_frames.h"

#include <unistd.h>

#include "ehprof/records.h"
#include "util/clock.h"
#include "util/thread.h"

/* Above this, functions that no sample has shown for a while are dropped. */
#define TIDY_BYTES (2u << 20)
#define IDLE_NS (600 * NS_PER_SECOND)
#define SWEEP_NS (60 * NS_PER_SECOND)
#define MAX_TRIES 3
/* A stalled process must not let its queue grow. */
#define MAX_WANTED 16384
/* With its slots in the table and the queue, and what malloc adds. */
#define FUNCTION_BYTES (sizeof(struct function) + 80)
#define CODE_OVERHEAD_BYTES 64

struct function {
	struct code_key key;
	struct interp_code *code;
	uint64_t seen_ns;
	unsigned int tries;
	bool wanted;
};

bool remote_memory_read(int memory, uint64_t address, void *out, size_t size)
{
	return address >> 62 == 0 &&
	       pread(memory, out, size, (off_t)address) == (ssize_t)size;
}

bool remote_memory_number(int memory, uint64_t address, size_t size,
			  uint64_t *value)
{
	*value = 0;
	return remote_memory_read(memory, address, value, size);
}

void code_ranges_add(struct code_ranges *ranges, struct elf_file *obj,
		     uint64_t address, uint64_t size)
{
	uint64_t offset;

	/* The lowest bit marks a function in Thumb code. */
	if (elf_file_info(obj)->isa == EHPROF_ISA_ARM)
		address &= ~1ULL;
	if (ranges->nr_parts == MAX_CODE_RANGES ||
	    !elf_file_offset_of(obj, address, &offset))
		return;
	ranges->parts[ranges->nr_parts].start = offset;
	ranges->parts[ranges->nr_parts++].end = offset + size;
}

void code_ranges_add_whole_file(struct code_ranges *ranges)
{
	*ranges = (struct code_ranges){ { { 0, UINT64_MAX } }, 1 };
}

bool code_ranges_holds(const struct code_ranges *ranges, uint64_t file_offset)
{
	for (size_t i = 0; i < ranges->nr_parts; i++)
		if (file_offset >= ranges->parts[i].start &&
		    file_offset < ranges->parts[i].end)
			return true;
	return false;
}

void interp_code_free(struct interp_code *code)
{
	if (!code)
		return;
	buf_free(&code->name);
	buf_free(&code->file);
	buf_free(&code->lines);
	free(code);
}

static bool has_fingerprint(const struct ehprof_interp_layout *script,
			    int memory, const struct code_key *key)
{
	bool is_64bit = script->isa == EHPROF_ISA_X86_64 ||
			script->isa == EHPROF_ISA_ARM64;
	uint32_t fingerprint = 0;

	for (size_t i = 0; i < EHPROF_INTERP_FINGERPRINT_FIELDS; i++) {
		const struct ehprof_load_chain *path =
			&script->fingerprint_fields[i];
		uint64_t value = key->address;

		for (size_t j = 0; j < path->nr_loads; j++) {
			size_t size = is_64bit ? 8 : 4;

			value += (uint64_t)(int64_t)path->offset[j];
			if (j + 1 == path->nr_loads)
				size = path->size;
			if (!remote_memory_number(memory, value, size, &value))
				return false;
		}
		if (path->nr_loads)
			fingerprint = ehprof_fingerprint(fingerprint, value);
	}
	return fingerprint == key->fingerprint;
}

struct interp_code *
interp_frames_read_code(const struct interpreter *interpreter, int memory,
			const struct code_key *key)
{
	struct interp_code *code = xcalloc(1, sizeof(*code));

	/* Checked last, since the process runs on while it is read. */
	if (interpreter->language->read_code(interpreter, memory, key->address,
					     code) &&
	    has_fingerprint(&interpreter->script, memory, key))
		return code;
	interp_code_free(code);
	return NULL;
}

static size_t code_bytes(const struct interp_code *code)
{
	return !code ? 0 :
		       sizeof(*code) + code->name.capacity +
			       code->file.capacity + code->lines.capacity +
			       CODE_OVERHEAD_BYTES;
}

static void function_free(struct function *function)
{
	interp_code_free(function->code);
	free(function);
}

void interp_frames_free(struct interp_frames *functions)
{
	pthread_mutex_lock(&name_budget_lock);
	name_budget_leave(&functions->holder);
	pthread_mutex_unlock(&name_budget_lock);
	map_for_each(slot, &functions->known)
		function_free(slot->pointer);
	map_free(&functions->known);
	vec_free(&functions->wanted);
}

/* Drops up to @most functions that no sample has shown after @time_ns. */
static void drop_unseen(struct interp_frames *functions, uint64_t time_ns,
			size_t most)
{
	struct map kept = { 0 };

	map_for_each(slot, &functions->known) {
		struct function *function = slot->pointer;

		if (!most || function->seen_ns > time_ns) {
			map_add(&kept, slot->key)->pointer = function;
			continue;
		}
		most--;
		name_budget_give(&functions->holder,
				 FUNCTION_BYTES + code_bytes(function->code));
		function_free(function);
	}
	map_free(&functions->known);
	functions->known = kept;
}

/* It takes a pass over all, so it drops the older ones, whatever is asked. */
static void evict(struct name_holder *holder, size_t bytes)
{
	struct interp_frames *functions =
		container_of(holder, struct interp_frames, holder);
	size_t count = functions->known.count;
	uint64_t mean_ns = 0;

	(void)bytes;
	map_for_each(slot, &functions->known)
		mean_ns +=
			((struct function *)slot->pointer)->seen_ns / count + 1;
	drop_unseen(functions, mean_ns, (count + 1) / 2);
}

static void sweep(struct interp_frames *functions, uint64_t now_ns)
{
	if (functions->holder.bytes < TIDY_BYTES || now_ns < IDLE_NS ||
	    now_ns - functions->swept_ns < SWEEP_NS)
		return;
	functions->swept_ns = now_ns;
	drop_unseen(functions, now_ns - IDLE_NS, SIZE_MAX);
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

static struct function *find(const struct interp_frames *functions,
			     const struct code_key *key)
{
	struct map_slot *slot =
		map_find(&functions->known, key_hash(key), has_key, key);

	return slot ? slot->pointer : NULL;
}

struct code_key interp_frames_key(const struct runtime_stack *stack,
				  size_t word)
{
	return (struct code_key){
		.address = EHPROF_INTERP_CODE(stack->script[word]),
		.fingerprint =
			EHPROF_INTERP_FINGERPRINT(stack->script[word + 1]),
		.object = EHPROF_INTERP_ID(stack->script[0]),
	};
}

void interp_frames_want(struct interp_frames *functions,
			const struct runtime_stack *stack)
{
	uint64_t now_ns = clock_monotonic_ns();
	LOCKED(&name_budget_lock);

	if (!functions->holder.user) {
		functions->holder.evict = evict;
		name_budget_join(&functions->holder, stack->uid);
	}
	sweep(functions, now_ns);
	for (size_t word = 1; word + 1 < stack->nr_interp; word += 2) {
		struct code_key key = interp_frames_key(stack, word);
		struct function *function = find(functions, &key);

		if (!key.fingerprint ||
		    (!function && !name_budget_take(&functions->holder,
						    FUNCTION_BYTES, true)))
			continue;
		if (!function) {
			function = xcalloc(1, sizeof(*function));
			function->key = key;
			map_add(&functions->known, key_hash(&key))->pointer =
				function;
		}
		function->seen_ns = now_ns;
		if (function->code || function->wanted ||
		    function->tries == MAX_TRIES ||
		    functions->wanted.count == MAX_WANTED)
			continue;
		function->wanted = true;
		function->tries++;
		vec_push(&functions->wanted, key);
	}
}

void interp_frames_put(struct interp_frames *functions,
		       const struct code_key *key, struct interp_code *code)
{
	size_t bytes = code_bytes(code);
	struct function *function;
	bool has_room;
	LOCKED(&name_budget_lock);

	/* This comes first, since making room can drop the function. */
	has_room = name_budget_take(&functions->holder, bytes, true);
	function = find(functions, key);
	if (function)
		function->wanted = false;
	if (has_room && function && !function->code) {
		function->code = code;
		return;
	}
	if (has_room)
		name_budget_give(&functions->holder, bytes);
	interp_code_free(code);
}

const struct interp_code *
interp_frames_find(const struct interp_frames *functions,
		   const struct code_key *key)
{
	const struct function *function = find(functions, key);

	return function ? function->code : NULL;
}
