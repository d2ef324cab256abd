// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A compiler describes some of its pcs, each by a chain of scopes that leads from an
 * inlined method out to the compiled one. These are the calls and the safepoint polls,
 * or with -XX:+DebugNonSafepoints the end of each stretch of code that has one scope.
 */
#include "runtimes/hotspot/hotspot_sites.h"

#include "runtimes/hotspot/hotspot_methods.h"

#define SCOPE_BYTES (5 * NR_SCOPE_NUMBERS)
#define PC_WINDOW_BYTES 2048
#define CODE_WINDOW_BYTES 2048
#define MAX_TURNS 6

/* A scope starts with these, in up to five bytes each. */
enum {
	SCOPE_CALLER,
	SCOPE_METHOD, /* its place in the metadata, from 1 */
	SCOPE_BCI, /* plus 1 */
	SCOPE_LOCALS,
	SCOPE_OPERANDS,
	NR_SCOPE_NUMBERS
};

struct pc_record {
	uint64_t pc;
	uint32_t scope; /* 0 for none */
};

static struct pc_record parse_pc(const struct hotspot_vm *vm,
				 const struct blob_layout *layout,
				 const uint8_t *bytes)
{
	uint64_t offset = load_number(
		bytes + hotspot_offset(&vm->tables, VM_PC_OFFSET), 4, false);

	/* The first record has the offset -1. */
	return (struct pc_record){
		layout->code + (uint64_t)(int64_t)(int32_t)offset,
		(uint32_t)load_number(bytes + hotspot_offset(&vm->tables,
							     VM_PC_SCOPE),
				      4, false)
	};
}

/* The first record from @pc on that has a scope, or else one that is all zero. */
static struct pc_record find_pc(const struct hotspot_vm *vm,
				const struct remote_memory *memory,
				const struct blob_layout *layout, uint64_t pc)
{
	uint64_t size = hotspot_offset(&vm->tables, VM_PC_BYTES);
	uint64_t low = 0, high, count;
	uint8_t bytes[PC_WINDOW_BYTES];

	if (size < 8 || size > 64 || layout->pcs_end <= layout->pcs ||
	    hotspot_offset(&vm->tables, VM_PC_OFFSET) > size - 4 ||
	    hotspot_offset(&vm->tables, VM_PC_SCOPE) > size - 4)
		return (struct pc_record){ 0 };
	high = count = (layout->pcs_end - layout->pcs) / size;
	while (high - low > sizeof(bytes) / size / 2) {
		uint64_t middle = low + (high - low) / 2;

		if (!remote_memory_read(memory, layout->pcs + middle * size,
					bytes, (size_t)size))
			return (struct pc_record){ 0 };
		if (parse_pc(vm, layout, bytes).pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	count = MIN(count - low, sizeof(bytes) / size);
	if (!remote_memory_read(memory, layout->pcs + low * size, bytes,
				(size_t)(count * size)))
		count = 0;
	for (uint64_t i = 0; i < count; i++) {
		struct pc_record record =
			parse_pc(vm, layout, bytes + i * size);

		if (record.pc >= pc && record.scope)
			return record;
	}
	return (struct pc_record){ 0 };
}

static bool read_scope(const struct hotspot_vm *vm,
		       const struct remote_memory *memory,
		       const struct blob_layout *layout, uint32_t scope,
		       uint32_t numbers[NR_SCOPE_NUMBERS])
{
	uint64_t address = layout->scopes + scope;
	uint8_t bytes[SCOPE_BYTES];
	const uint8_t *at = bytes;
	size_t size;

	if (address >= layout->scopes_end)
		return false;
	size = (size_t)MIN(sizeof(bytes), layout->scopes_end - address);
	if (!remote_memory_read(memory, address, bytes, size))
		return false;
	for (int i = 0; i < NR_SCOPE_NUMBERS; i++)
		if (!hotspot_take_number(vm, &at, bytes + size, &numbers[i]))
			return false;
	return numbers[SCOPE_METHOD] &&
	       layout->metadata + numbers[SCOPE_METHOD] * HOTSPOT_WORD <=
		       layout->metadata_end;
}

/* Only a safepoint says where its values are. */
static bool ends_stretch(const struct hotspot_vm *vm,
			 const struct remote_memory *memory,
			 const struct blob_layout *layout, uint32_t scope)
{
	uint32_t numbers[NR_SCOPE_NUMBERS];

	return scope && read_scope(vm, memory, layout, scope, numbers) &&
	       !numbers[SCOPE_LOCALS] && !numbers[SCOPE_OPERANDS];
}

/*
 * Finds where the code from @pc goes before it gets to @next. That is @pc if it does get
 * there, the target of a jump or of a loop that has a record, or 0 for a return.
 */
static uint64_t find_turn(const struct hotspot_vm *vm,
			  const struct remote_memory *memory,
			  const struct blob_layout *layout, uint64_t pc,
			  uint64_t next)
{
	uint8_t bytes[CODE_WINDOW_BYTES];
	uint64_t size = MIN(sizeof(bytes), layout->code_end - pc);
	struct insn insn;

	if (!remote_memory_read(memory, pc, bytes, (size_t)size))
		return pc;
	for (uint32_t at = 0; at < size; at += insn.size) {
		uint64_t target;

		insn = hotspot_vm_decode(vm, bytes, (size_t)size, at);
		target = hotspot_vm_target(&insn, pc);
		if ((next && pc + at + insn.size >= next) ||
		    insn.flow == FLOW_INVALID || insn.flow == FLOW_TRAP ||
		    insn.flow == FLOW_INDIRECT_JUMP)
			break;
		if (insn.flow == FLOW_RETURN)
			return 0;
		if (insn.flow != FLOW_JUMP)
			continue;
		if (insn.condition == ALWAYS)
			return target >= layout->code &&
					       target < layout->stubs ?
				       target :
				       0;
		if (target >= layout->code && target < pc &&
		    find_pc(vm, memory, layout, target + 1).pc - 1 < pc)
			return target;
	}
	return pc;
}

/*
 * Code that is not described counts towards the next record that it runs into. The next
 * by address, which is @record, is often that of some rare path.
 */
static struct pc_record follow_code(const struct hotspot_vm *vm,
				    const struct remote_memory *memory,
				    const struct blob_layout *layout,
				    uint64_t pc, struct pc_record record)
{
	if (ends_stretch(vm, memory, layout, record.scope))
		return record;
	for (int turns = 0; turns < MAX_TURNS; turns++) {
		uint64_t turn = find_turn(vm, memory, layout, pc, record.pc);

		if (turn == pc)
			return record;
		if (!turn)
			break;
		pc = turn;
		record = find_pc(vm, memory, layout, pc + 1);
	}
	return (struct pc_record){ 0 };
}

/* Returns how many functions there are, or 0 if they cannot be read. */
static size_t read_scopes(struct hotspot_vm *vm, const struct walk *walk,
			  const struct hotspot_blob *blob, uint32_t scope,
			  struct source_frame *functions)
{
	size_t count = 0;

	while (scope) {
		const struct hotspot_method *method;
		uint32_t numbers[NR_SCOPE_NUMBERS];

		if (count == WALK_MAX_INLINED ||
		    !read_scope(vm, walk->memory, &blob->layout, scope,
				numbers))
			return 0;
		method = hotspot_method_at(
			vm, walk,
			remote_memory_value(walk->memory,
					    blob->layout.metadata +
						    (numbers[SCOPE_METHOD] -
						     1) * HOTSPOT_WORD,
					    HOTSPOT_WORD),
			MAX(blob->seen_ns, walk->time_ns));
		if (!method || numbers[SCOPE_BCI] > method->code_bytes)
			return 0;
		/* The entry to a method has the bci -1. */
		functions[count++] = hotspot_method_frame(
			vm, method,
			numbers[SCOPE_BCI] ? numbers[SCOPE_BCI] - 1 : 0);
		scope = numbers[SCOPE_CALLER];
	}
	return count;
}

static size_t read_functions(struct hotspot_vm *vm, const struct walk *walk,
			     struct hotspot_site *site,
			     struct source_frame *functions)
{
	bool is_caller = walk->regs.flags & EHPROF_REGS_CALLER;
	const struct blob_layout *layout = &site->blob->layout;
	bool is_entry = walk->regs.pc < layout->frame_complete;
	const struct hotspot_method *method;
	struct pc_record record = { 0 };

	/* The cache of methods must not be older than the blob. */
	hotspot_reuse_refresh(&vm->reuse, walk->memory);
	if (site->blob->kind == BLOB_COMPILED && (is_caller || !is_entry))
		record = find_pc(vm, walk->memory, layout,
				 walk->regs.pc + !is_caller);
	site->is_safepoint = record.pc == walk->regs.pc;
	if (site->blob->kind == BLOB_COMPILED && !is_entry &&
	    !site->is_safepoint)
		record = follow_code(vm, walk->memory, layout, walk->regs.pc,
				     record);
	if (record.scope)
		return read_scopes(vm, walk, site->blob, record.scope,
				   functions);
	method = hotspot_method_at(vm, walk, site->blob->method,
				   MAX(site->blob->seen_ns, walk->time_ns));
	if (method)
		*functions = hotspot_method_frame(
			vm, method, is_entry ? 0 : HOTSPOT_NO_BCI);
	return method != NULL;
}

static struct hotspot_site *read_site(struct hotspot_vm *vm,
				      const struct walk *walk,
				      struct hotspot_blob *blob)
{
	struct source_frame functions[WALK_MAX_INLINED];
	struct hotspot_site found = { blob }, *site;

	if (walk->regs.flags & EHPROF_REGS_CALLER)
		found.follows_call = vm->isa->ends_in_call(remote_memory_value(
			walk->memory, walk->regs.pc - EHPROF_CALL_BYTES,
			EHPROF_CALL_BYTES));
	if (hotspot_blob_is_method(blob)) {
		found.nr_functions =
			read_functions(vm, walk, &found, functions);
		/* Methods last as long as code that has not been given up. */
		if (!hotspot_blob_check(vm, walk, blob))
			return NULL;
		if (!blob->method)
			found.nr_functions = 0;
	} else if (blob->kind != BLOB_INTERPRETER) {
		functions[found.nr_functions++] =
			(struct source_frame){ blob->name };
	}
	site = hotspot_vm_alloc(vm, sizeof(*site) + found.nr_functions *
							    sizeof(*functions));
	*site = found;
	memcpy(site->functions, functions,
	       found.nr_functions * sizeof(*functions));
	return site;
}

const struct hotspot_site *hotspot_site_of(struct hotspot_vm *vm,
					   const struct walk *walk)
{
	bool is_caller = walk->regs.flags & EHPROF_REGS_CALLER;
	uint64_t key = walk->regs.pc << 1 | is_caller;
	struct hotspot_site *site = map_get(&vm->sites, key);
	struct hotspot_blob *blob = site ? site->blob : NULL;

	if (!blob ||
	    (blob != vm->interpreter && blob->checked_ns < walk->time_ns &&
	     !hotspot_blob_check(vm, walk, blob))) {
		blob = hotspot_blob_at(vm, walk, walk->regs.pc - is_caller);
		site = blob ? read_site(vm, walk, blob) : NULL;
		if (!site)
			return NULL;
		map_put(&vm->sites, key, site);
	}
	blob->sampled_ns = MAX(blob->sampled_ns, walk->time_ns);
	return site;
}
