// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a method, its class and its line table, once for as long as they last. */
#include "runtimes/hotspot/hotspot_methods.h"

#include "util/clock.h"

#define MAX_SYMBOL_BYTES 500
#define MAX_LINE_BYTES (32u << 10)
#define HAS_LINES 0x1 /* among a ConstMethod's flags */
#define LONG_LINE_STEP 0xff
/* Redefining a class frees its old methods without any unloading. */
#define REREAD_NS (10 * NS_PER_SECOND)

struct method_text {
	struct buf name, file, lines;
};

bool hotspot_take_number(const struct hotspot_vm *vm, const uint8_t **at,
			 const uint8_t *end, uint32_t *value)
{
	/* From JDK 20, no byte is 0. */
	uint32_t least = vm->tables.version >= 20;

	*value = 0;
	for (unsigned int i = 0; *at < end && **at >= least; i++) {
		uint32_t byte = *(*at)++;

		*value += (byte - least) << 6 * i;
		if (byte < 192 || i == 4)
			return true;
	}
	return false;
}

/* Adds a step to @place, which is a bci and a line. Returns false after the last. */
static bool take_line(const struct hotspot_vm *vm, const uint8_t **at,
		      const uint8_t *end, uint32_t place[2])
{
	uint32_t byte = *at < end ? *(*at)++ : 0, step;

	if (byte != LONG_LINE_STEP) {
		place[0] += byte >> 3;
		place[1] += byte & 7;
		return byte;
	}
	for (int i = 0; i < 2; i++) {
		if (!hotspot_take_number(vm, at, end, &step))
			return false;
		place[i] += step >> 1 ^ -(step & 1);
	}
	return true;
}

struct source_frame hotspot_method_frame(const struct hotspot_vm *vm,
					 const struct hotspot_method *method,
					 uint64_t bci)
{
	struct source_frame frame = { .name = method->name,
				      .file = method->file,
				      .start_line = method->start_line };
	const uint8_t *at = method->lines, *end = at + method->line_bytes;
	uint32_t place[2] = { 0 }, best = 0;

	/* The rows need not be in order. */
	while (bci < method->code_bytes && take_line(vm, &at, end, place)) {
		if (place[0] > bci || place[0] < best)
			continue;
		best = place[0];
		frame.line = place[1];
		if (best == bci)
			break;
	}
	return frame;
}

static bool add_symbol(const struct hotspot_vm *vm, const struct walk *walk,
		       uint64_t symbol, struct buf *out)
{
	uint64_t length = hotspot_load(&vm->tables, walk->memory, symbol,
				       VM_SYMBOL_LENGTH);

	return symbol && length &&
	       remote_memory_add_text(walk->memory,
				      symbol + hotspot_offset(&vm->tables,
							      VM_SYMBOL_TEXT),
				      MIN(length, MAX_SYMBOL_BYTES), out);
}

static bool add_constant(const struct hotspot_vm *vm, const struct walk *walk,
			 uint64_t pool, uint64_t index, struct buf *out)
{
	uint64_t slot = pool + hotspot_offset(&vm->tables, VM_POOL_BYTES) +
			index * HOTSPOT_WORD;

	return index &&
	       index < hotspot_load(&vm->tables, walk->memory, pool,
				    VM_POOL_LENGTH) &&
	       add_symbol(vm, walk,
			  remote_memory_value(walk->memory, slot, HOTSPOT_WORD),
			  out);
}

/* A hidden class, such as a lambda's, ends in an address that differs in each run. */
static void drop_address(struct buf *name)
{
	const char *suffix = strrchr(buf_text(name), '+');

	if (suffix && !strncmp(suffix, "+0x", 3))
		buf_truncate(name, (size_t)(suffix - name->data));
}

/* The file gets the folders of its package, as it has in a source tree. */
static void add_file(const struct hotspot_vm *vm, const struct walk *walk,
		     const struct hotspot_object *pool,
		     struct method_text *text)
{
	const struct hotspot_tables *tables = &vm->tables;
	uint64_t class = hotspot_get(tables, pool, VM_POOL_CLASS);
	const char *slash = strrchr(buf_text(&text->name), '/');
	uint64_t index = hotspot_get(tables, pool, VM_POOL_FILE);
	uint64_t owner = pool->address;

	if (!tables->fields[VM_POOL_FILE].is_known) {
		index = hotspot_load(tables, walk->memory, class,
				     VM_CLASS_FILE);
		owner = hotspot_load(tables, walk->memory, class,
				     VM_CLASS_POOL);
	}
	if (slash)
		buf_add(&text->file, text->name.data,
			(size_t)(slash + 1 - text->name.data));
	if (!add_constant(vm, walk, owner, index, &text->file))
		buf_truncate(&text->file, 0);
}

static bool read_names(const struct hotspot_vm *vm, const struct walk *walk,
		       const struct hotspot_object *constant,
		       const struct hotspot_object *pool,
		       struct method_text *text)
{
	const struct hotspot_tables *tables = &vm->tables;
	uint64_t class = hotspot_get(tables, pool, VM_POOL_CLASS);

	if (!add_symbol(vm, walk,
			hotspot_load(tables, walk->memory, class,
				     VM_CLASS_NAME),
			&text->name))
		return false;
	drop_address(&text->name);
	add_file(vm, walk, pool, text);
	for (size_t i = 0; i < text->name.size; i++)
		if (text->name.data[i] == '/')
			text->name.data[i] = '.';
	buf_add_char(&text->name, '.');
	return add_constant(vm, walk, pool->address,
			    hotspot_get(tables, constant, VM_CONST_NAME),
			    &text->name);
}

/* The table follows the bytecode, and other tables follow it. */
static void read_lines(const struct hotspot_vm *vm, const struct walk *walk,
		       const struct hotspot_object *constant,
		       struct hotspot_method *method, struct buf *lines)
{
	uint64_t start = method->code + method->code_bytes;
	uint64_t limit = constant->address +
			 hotspot_get(&vm->tables, constant, VM_CONST_WORDS) *
				 HOTSPOT_WORD;
	uint32_t place[2] = { 0 };
	const uint8_t *first, *at;

	if (!(hotspot_get(&vm->tables, constant, VM_CONST_FLAGS) & HAS_LINES) ||
	    limit <= start ||
	    !remote_memory_add(walk->memory, start,
			       MIN(limit - start, MAX_LINE_BYTES), lines))
		return;
	first = at = (const uint8_t *)lines->data;
	while (take_line(vm, &at, first + lines->size, place))
		if (!method->start_line || place[1] < method->start_line)
			method->start_line = place[1];
	buf_truncate(lines, (size_t)(at - first));
}

static bool read_method(const struct hotspot_vm *vm, const struct walk *walk,
			uint64_t address, struct hotspot_method *method,
			struct method_text *text)
{
	const struct hotspot_tables *tables = &vm->tables;
	struct hotspot_object constant, pool;

	if (!hotspot_object_read(&constant, walk->memory,
				 hotspot_load(tables, walk->memory, address,
					      VM_METHOD_CONST),
				 hotspot_offset(tables, VM_CONST_BYTES)) ||
	    !hotspot_object_read(&pool, walk->memory,
				 hotspot_get(tables, &constant, VM_CONST_POOL),
				 hotspot_offset(tables, VM_POOL_BYTES)) ||
	    !read_names(vm, walk, &constant, &pool, text))
		return false;
	method->code = constant.address + constant.size;
	method->code_bytes =
		hotspot_get(tables, &constant, VM_CONST_CODE_BYTES);
	method->pool_cache = hotspot_get(tables, &pool, VM_POOL_CACHE);
	read_lines(vm, walk, &constant, method, &text->lines);
	method->hash = hash_mix(method->code, method->pool_cache);
	method->hash = hash_bytes(buf_text(&text->name), text->name.size,
				  method->hash);
	method->hash = hash_bytes(buf_text(&text->lines), text->lines.size,
				  method->hash);
	return true;
}

static const char *append(char **out, const struct buf *text)
{
	const char *copy = *out;

	*out = mempcpy(*out, buf_text(text), text->size + 1);
	return copy;
}

static struct hotspot_method *keep(struct hotspot_vm *vm,
				   const struct hotspot_method *method,
				   const struct method_text *text)
{
	struct hotspot_method *kept = hotspot_vm_alloc(
		vm, sizeof(*kept) + text->name.size + text->file.size +
			    text->lines.size + 3);
	char *out = (char *)(kept + 1);

	*kept = *method;
	kept->seen_ns = clock_monotonic_ns();
	kept->name = append(&out, &text->name);
	kept->file = append(&out, &text->file);
	kept->lines = (const uint8_t *)append(&out, &text->lines);
	kept->line_bytes = text->lines.size;
	return kept;
}

const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm,
					       const struct walk *walk,
					       uint64_t address,
					       uint64_t live_ns)
{
	struct hotspot_method *known = map_get(&vm->methods, address);
	uint32_t unloads = vm->reuse.unloads.value;
	struct hotspot_method method = { 0 };
	struct method_text text = { 0 };
	uint64_t read_ns;

	if (known && known->unloads == unloads &&
	    (known->read_ns >= live_ns ||
	     (known->was_live && live_ns - known->read_ns < REREAD_NS)))
		return known;
	read_ns = clock_monotonic_ns();
	if (!address || address % HOTSPOT_WORD ||
	    !read_method(vm, walk, address, &method, &text)) {
		known = NULL;
		map_remove(&vm->methods, address);
	} else if (known && known->hash == method.hash) {
		known->nr_survivals += known->unloads != unloads;
	} else {
		known = keep(vm, &method, &text);
		map_put(&vm->methods, address, known);
	}
	if (known) {
		hotspot_reuse_refresh(&vm->reuse, walk->memory);
		known->unloads = unloads;
		known->read_ns = read_ns;
		known->was_live =
			walk->time_ns >=
			MAX(vm->reuse.unloads.changed_ns, vm->reuse.opened_ns);
	}
	buf_free(&text.name);
	buf_free(&text.file);
	buf_free(&text.lines);
	return known;
}
