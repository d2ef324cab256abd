// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the name, the script and the lines of a JavaScript function. */
#include "runtimes/v8/v8_functions.h"

#include "util/text.h"
#include "util/vec.h"

#define MAX_SOURCE_LENGTH (64 << 20)
#define MAX_LINES (1 << 20)
#define MAX_TRIES 3
#define FILE_SCHEME "file://"

/* A scope's flags. */
#define SCOPE_KIND_MASK 0xf
#define SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)
/* From this many locals on, one table holds their names. */
#define SCOPE_TABLE_LOCALS 75

typedef VEC(uint32_t) offsets;

struct v8_script {
	int32_t id, length, line_offset;
	char *file;
	offsets line_starts; /* none unless the source has been read */
	unsigned int tries;
};

struct v8_function {
	const struct v8_script *script;
	int32_t start;
	uint32_t start_line;
	char *name;
};

struct line_finder {
	struct v8_script *script;
	uint32_t done;
	bool follows_return;
};

static void add_line(struct line_finder *finder, uint32_t start)
{
	if (finder->script->line_starts.count <= MAX_LINES)
		vec_push(&finder->script->line_starts, start);
}

static void find_lines(void *context, const uint8_t *bytes, size_t count,
		       size_t width)
{
	struct line_finder *finder = context;
	offsets *starts = &finder->script->line_starts;

	for (size_t i = 0; i < count; i++) {
		uint32_t unit = width == 1 ?
					bytes[i] :
					bytes[2 * i] | bytes[2 * i + 1] << 8;
		uint32_t next = finder->done + (uint32_t)i + 1;

		if (unit == '\n' && finder->follows_return)
			starts->items[starts->count - 1] = next;
		else if (unit == '\n' || unit == '\r' || (unit | 1) == 0x2029)
			add_line(finder, next);
		finder->follows_return = unit == '\r';
	}
	finder->done += (uint32_t)count;
}

/* V8 keeps a table of lines only once something has asked for one. */
static void read_lines(struct v8_heap *heap, uint64_t object,
		       struct v8_script *script)
{
	uint64_t slot =
		v8_field_address(object, heap->objects->at->script_source);
	struct line_finder finder = { script };

	script->tries++;
	if (script->length < 0 || script->length > MAX_SOURCE_LENGTH)
		return;
	add_line(&finder, 0);
	if (!v8_read_string(heap->objects, slot, (size_t)script->length,
			    find_lines, &finder) ||
	    finder.done != (uint32_t)script->length ||
	    script->line_starts.count > MAX_LINES)
		vec_free(&script->line_starts);
	heap->bytes += script->line_starts.capacity * sizeof(uint32_t);
}

/* 0 if it is not known. */
static uint32_t line_of(const struct v8_script *script, int32_t character)
{
	int64_t line = (int64_t)vec_count_while(start, &script->line_starts,
						*start <= (uint32_t)character);

	if (!line || character < 0 || character > script->length)
		return 0;
	return (uint32_t)MAX(line + script->line_offset, 0);
}

static bool is_script(const struct map_slot *slot, const void *wanted)
{
	const struct v8_script *a = slot->pointer, *b = wanted;

	return a->id == b->id && a->length == b->length &&
	       a->line_offset == b->line_offset && !strcmp(a->file, b->file);
}

/* An ES module goes by its URL, which is a plain path unless it has escapes. */
static const char *file_of(const struct buf *name)
{
	if (!name->size)
		return "<anonymous>";
	if (text_starts_with(name->data, FILE_SCHEME "/") &&
	    !strchr(name->data, '%'))
		return name->data + strlen(FILE_SCHEME);
	return name->data;
}

static const struct v8_script *read_script(struct v8_heap *heap,
					   uint64_t object)
{
	struct v8_objects *objects = heap->objects;
	const struct v8_layout *at = objects->at;
	AUTO_BUF struct buf name = { 0 };
	struct v8_script key = { 0 }, *script;
	struct map_slot *slot;

	if (v8_type(objects, object) == at->debug_info_type)
		object = v8_field(objects, object, at->debug_info_script);
	key.id = v8_smi(v8_field(objects, object, at->script_id));
	key.line_offset =
		v8_smi(v8_field(objects, object, at->script_line_offset));
	key.length = v8_string_length(objects, v8_field(objects, object,
							at->script_source));
	if (!v8_read_name(objects, v8_field_address(object, at->script_name),
			  &name) ||
	    (!name.size &&
	     !v8_read_name(objects, v8_field_address(object, at->script_url),
			   &name)) ||
	    !v8_as(objects, object, at->script_type))
		return NULL;
	key.file = (char *)file_of(&name);
	slot = map_slot_for(&heap->scripts, (uint32_t)key.id, is_script, &key);
	if (!slot->pointer) {
		key.file = xstrdup(key.file);
		slot->pointer = xmemdup(&key, sizeof(key));
		heap->bytes += sizeof(key) + name.size + V8_RECORD_OVERHEAD;
	}
	script = slot->pointer;
	if (!script->line_starts.count && script->tries < MAX_TRIES)
		read_lines(heap, object, script);
	return script;
}

static uint64_t scope_slot(uint64_t scope, int64_t index)
{
	return v8_field_address(scope, V8_WORD * (1 + index));
}

/* A function that has been compiled has its name and its place in its scope. */
static bool read_scope(struct v8_objects *objects, uint64_t scope,
		       struct buf *name, int32_t *start)
{
	const struct v8_layout *at = objects->at;
	uint64_t flags = v8_word(objects, scope_slot(scope, 0));
	int64_t nr_locals = v8_smi(
		v8_word(objects, scope_slot(scope, at->scope_nr_locals)));
	int64_t index = at->scope_locals + nr_locals;
	uint64_t position;

	/* They were a small integer until the position moved to the front. */
	if (at->scope_position == V8_NONE)
		flags >>= 32;
	index += nr_locals < SCOPE_TABLE_LOCALS ? nr_locals : 1;
	index += (int32_t)(flags & SCOPE_KIND_MASK) == at->scope_counted_module;
	index += !!(flags & SCOPE_HAS_CLASS_VARIABLE);
	if (flags & SCOPE_HAS_NAME) {
		if (!v8_read_name(objects, scope_slot(scope, index), name))
			return false;
		index += 2;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		if (!name->size &&
		    !v8_read_name(objects, scope_slot(scope, index), name))
			return false;
		index++;
	}
	if (at->scope_position != V8_NONE)
		index = at->scope_position;
	position = v8_word(objects, scope_slot(scope, index));
	*start = v8_smi(position);
	return v8_is_smi(position) && v8_as(objects, scope, at->scope_type);
}

static bool is_function(const struct map_slot *slot, const void *wanted)
{
	const struct v8_function *a = slot->pointer, *b = wanted;

	return a->script == b->script && a->start == b->start &&
	       a->start_line == b->start_line && !strcmp(a->name, b->name);
}

const struct v8_function *v8_function_read(struct v8_heap *heap,
					   uint64_t shared)
{
	struct v8_objects *objects = heap->objects;
	const struct v8_layout *at = objects->at;
	AUTO_BUF struct buf name = { 0 };
	struct v8_function key = { 0 };
	struct map_slot *slot;

	if (v8_heap_is_full(heap) || !v8_as(objects, shared, at->shared_type) ||
	    !read_scope(objects, v8_field(objects, shared, at->shared_scope),
			&name, &key.start))
		return NULL;
	key.script =
		read_script(heap, v8_field(objects, shared, at->shared_script));
	if (!key.script)
		return NULL;
	key.start_line = line_of(key.script, key.start);
	if (!name.size)
		buf_printf(&name, key.start_line ? "<%s:%u>" : "<%s>",
			   text_basename(key.script->file), key.start_line);
	key.name = name.data;
	slot = map_slot_for(&heap->functions,
			    hash_mix((uintptr_t)key.script,
				     (uint32_t)key.start),
			    is_function, &key);
	if (!slot->pointer) {
		key.name = xstrdup(key.name);
		slot->pointer = xmemdup(&key, sizeof(key));
		heap->bytes += sizeof(key) + name.size + V8_RECORD_OVERHEAD;
	}
	return slot->pointer;
}

struct source_frame v8_function_describe(const struct v8_function *function,
					 int32_t character)
{
	uint32_t line = character < function->start ?
				0 :
				line_of(function->script, character);

	return (struct source_frame){ .name = function->name,
				      .file = function->script->file,
				      .line = line ?: function->start_line,
				      .start_line = function->start_line };
}

void v8_functions_forget(struct v8_heap *heap)
{
	map_for_each(slot, &heap->functions) {
		free(((struct v8_function *)slot->pointer)->name);
		free(slot->pointer);
	}
	map_for_each(slot, &heap->scripts) {
		struct v8_script *script = slot->pointer;

		vec_free(&script->line_starts);
		free(script->file);
		free(script);
	}
	map_free(&heap->functions);
	map_free(&heap->scripts);
}
