// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps an interpreter's functions, which it reads from the process. Other text can be
 * loaded into just the same memory, which a fingerprint cannot always tell. So a function
 * is read again while samples show it, and keeps only what all readings agree on.
 */
#include "runtimes/interp_frames.h"

#include "ehprof/records.h"
#include "runtimes/load_chain.h"
#include "util/clock.h"
#include "util/thread.h"

/* Above this, functions that no sample has shown for a while are dropped. */
#define TIDY_BYTES (2u << 20)
#define IDLE_NS (600 * NS_PER_SECOND)
#define SWEEP_NS (60 * NS_PER_SECOND)
#define MAX_TRIES 3
/* The time between two readings is the function's age, up to this. */
#define MAX_GAP_MS 8000
/* A stalled process must not let its queue grow. */
#define MAX_WANTED 16384
/* With its slots in the table and the queue, and what malloc adds. */
#define FUNCTION_BYTES (sizeof(struct function) + 80)
#define CODE_OVERHEAD_BYTES 64

struct function {
	struct code_key key;
	struct interp_code *code;
	uint64_t seen_ns;
	uint32_t met_ms, asked_ms, gone_ms; /* these wrap */
	uint8_t tries;
	bool wanted, is_in_use;
	/*
	 * A reading has not found it. It has turned up again after that, so @code may be
	 * of another life than a sample. Readings of two lives have been compared.
	 */
	bool was_gone, has_returned, is_compared;
	bool is_gone_since_read;
};

void interp_code_free(struct interp_code *code)
{
	if (!code)
		return;
	buf_free(&code->name);
	buf_free(&code->file);
	buf_free(&code->lines);
	free(code);
}

static bool has_fingerprint(const struct ehprof_interp_layout *layout,
			    const struct remote_memory *memory,
			    const struct code_key *key)
{
	const struct ehprof_isa_info *isa = ehprof_isa_info(layout->isa);
	uint64_t fields[EHPROF_INTERP_FINGERPRINT_FIELDS];

	if (!isa || key->kind >= ARRAY_SIZE(layout->kinds))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = load_chain_follow(
			&layout->kinds[key->kind].fingerprint_fields[i], memory,
			isa->word_size, key->address);
	/* The last is of a name, whose page the process may never have touched. */
	while (ehprof_fingerprint(fields[0], fields[1], fields[2], fields[3]) !=
	       key->fingerprint) {
		if (!fields[3])
			return false;
		fields[3] = 0;
	}
	return true;
}

struct interp_code *
interp_frames_read_code(const struct interpreter *interpreter,
			const struct remote_memory *memory,
			const struct code_key *key)
{
	struct interp_code *code = xcalloc(1, sizeof(*code));

	/* Checked last, since the process runs on while it is read. */
	if (interpreter->runtime->read_code(interpreter, memory, key, code) &&
	    has_fingerprint(&interpreter->layout, memory, key))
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

void interp_frames_free(struct interp_frames *frames)
{
	pthread_mutex_lock(&name_budget_lock);
	name_budget_leave(&frames->holder);
	pthread_mutex_unlock(&name_budget_lock);
	map_for_each(slot, &frames->known)
		function_free(slot->pointer);
	map_free(&frames->known);
	vec_free(&frames->wanted);
}

/* Drops up to @most functions that no sample has shown after @time_ns. */
static void drop_unseen(struct interp_frames *frames, uint64_t time_ns,
			size_t most)
{
	struct map kept = { 0 };

	map_for_each(slot, &frames->known) {
		struct function *function = slot->pointer;

		if (!most || function->seen_ns > time_ns) {
			map_add(&kept, slot->key)->pointer = function;
			continue;
		}
		most--;
		name_budget_give(&frames->holder,
				 FUNCTION_BYTES + code_bytes(function->code));
		function_free(function);
	}
	map_free(&frames->known);
	frames->known = kept;
}

/* It takes a pass over all, so it drops the older ones, whatever is asked. */
static void evict(struct name_holder *holder, size_t bytes)
{
	struct interp_frames *frames =
		container_of(holder, struct interp_frames, holder);
	size_t count = frames->known.count;
	uint64_t mean_ns = 0;

	(void)bytes;
	map_for_each(slot, &frames->known)
		mean_ns +=
			((struct function *)slot->pointer)->seen_ns / count + 1;
	drop_unseen(frames, mean_ns, (count + 1) / 2);
}

static void sweep(struct interp_frames *frames, uint64_t now_ns)
{
	if (frames->holder.bytes < TIDY_BYTES || now_ns < IDLE_NS ||
	    now_ns - frames->swept_ns < SWEEP_NS)
		return;
	frames->swept_ns = now_ns;
	drop_unseen(frames, now_ns - IDLE_NS, SIZE_MAX);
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

static struct function *find(const struct interp_frames *frames,
			     const struct code_key *key)
{
	struct map_slot *slot =
		map_find(&frames->known, key_hash(key), has_key, key);

	return slot ? slot->pointer : NULL;
}

struct code_key interp_frames_key(const struct runtime_stack *stack,
				  size_t word)
{
	return (struct code_key){
		.address = EHPROF_INTERP_CODE(stack->interp[word]),
		.fingerprint =
			EHPROF_INTERP_FINGERPRINT(stack->interp[word + 1]),
		.dso = EHPROF_INTERP_ID(stack->interp[0]) & EHPROF_MAX_DSO_ID,
		.kind = EHPROF_INTERP_KIND(stack->interp[word]),
	};
}

/* Near enough, and with no division. */
static uint32_t to_ms(uint64_t ns)
{
	return (uint32_t)(ns >> 20);
}

static void ask_for(struct interp_frames *frames, struct function *function)
{
	/* What has no file is built in, or has a serial number in its fingerprint. */
	if (function->wanted || frames->wanted.count == MAX_WANTED ||
	    (function->code ? !function->code->file.size :
			      function->tries == MAX_TRIES))
		return;
	function->wanted = true;
	function->tries += !function->code;
	vec_push(&frames->wanted, function->key);
}

void interp_frames_want(struct interp_frames *frames,
			const struct runtime_stack *stack)
{
	uint64_t now_ns = clock_monotonic_ns();
	uint32_t now_ms = to_ms(now_ns);
	LOCKED(&name_budget_lock);

	if (!frames->holder.user) {
		frames->holder.evict = evict;
		name_budget_join(&frames->holder, stack->uid);
	}
	sweep(frames, now_ns);
	for (size_t word = 1; word + 1 < stack->nr_interp; word += 2) {
		struct code_key key = interp_frames_key(stack, word);
		struct function *function = find(frames, &key);

		if (!key.fingerprint ||
		    (!function &&
		     !name_budget_take(&frames->holder, FUNCTION_BYTES, true)))
			continue;
		if (!function) {
			function = xcalloc(1, sizeof(*function));
			function->key = key;
			function->met_ms = function->asked_ms = now_ms;
			map_add(&frames->known, key_hash(&key))->pointer =
				function;
		}
		function->seen_ns = now_ns;
		function->is_in_use = true;
		function->has_returned |= function->was_gone &&
					  (int32_t)(to_ms(stack->time_ns) -
						    function->gone_ms) > 0;
		if (function->code &&
		    now_ms - function->asked_ms <=
			    MIN(function->asked_ms - function->met_ms,
				MAX_GAP_MS))
			continue;
		function->asked_ms = now_ms;
		ask_for(frames, function);
	}
}

void interp_frames_want_again(struct interp_frames *frames)
{
	LOCKED(&name_budget_lock);

	map_for_each(slot, &frames->known) {
		struct function *function = slot->pointer;

		if (function->is_in_use && function->code)
			ask_for(frames, function);
		function->is_in_use = false;
	}
}

static bool differ(const struct buf *one, const struct buf *other)
{
	return one->size != other->size ||
	       memcmp(buf_text(one), buf_text(other), one->size) != 0;
}

/* Its bit in @reloaded. */
static size_t reloaded_bit(const struct interp_code *code)
{
	return (size_t)hash_bytes(buf_text(&code->name), code->name.size,
				  hash_bytes(buf_text(&code->file),
					     code->file.size, 0)) %
	       RELOADED_BITS;
}

/* Then a copy at any address may have been replaced before it was first read. */
static bool is_reloaded(const struct interp_frames *frames,
			const struct interp_code *code)
{
	size_t bit = frames->has_reloaded ? reloaded_bit(code) : 0;

	return frames->reloaded[bit / 8] >> bit % 8 & 1;
}

static void keep_what_agrees(struct interp_frames *frames,
			     struct function *function,
			     const struct interp_code *again)
{
	struct interp_code *code = function->code;
	size_t bit = reloaded_bit(code);

	if (differ(&code->name, &again->name) ||
	    differ(&code->file, &again->file)) {
		name_budget_give(&frames->holder, code_bytes(code));
		interp_code_free(TAKE(function->code));
		function->tries = MAX_TRIES;
	} else if (code->lines.data && differ(&code->lines, &again->lines)) {
		frames->has_reloaded = true;
		frames->reloaded[bit / 8] |= (uint8_t)(1 << bit % 8);
	}
}

static void note_reading(struct function *function, bool is_there)
{
	function->wanted = false;
	if (is_there) {
		function->has_returned |= function->was_gone;
		function->is_compared |= function->is_gone_since_read;
		return;
	}
	if (!function->was_gone)
		function->gone_ms = to_ms(clock_monotonic_ns());
	function->was_gone = true;
	function->is_gone_since_read = function->code;
}

void interp_frames_put(struct interp_frames *frames, const struct code_key *key,
		       struct interp_code *code)
{
	/* Freed code can still have its name. */
	bool has_file = code && code->file.size;
	size_t bytes = code_bytes(code);
	struct function *function;
	LOCKED(&name_budget_lock);

	function = find(frames, key);
	if (function)
		note_reading(function, has_file);
	if (function && function->code) {
		if (has_file)
			keep_what_agrees(frames, function, code);
	} else if (function && name_budget_take(&frames->holder, bytes, true)) {
		/* Making room can have dropped it. */
		function = find(frames, key);
		if (function)
			function->code = TAKE(code);
		else
			name_budget_give(&frames->holder, bytes);
	}
	interp_code_free(code);
}

const struct interp_code *interp_frames_find(struct interp_frames *frames,
					     const struct code_key *key)
{
	const struct function *function = find(frames, key);
	struct interp_code *code = function ? function->code : NULL;

	if (code && ((function->has_returned && !function->is_compared) ||
		     is_reloaded(frames, code))) {
		name_budget_give(&frames->holder, code->lines.capacity);
		buf_free(&code->lines);
	}
	return code;
}
