/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A JVM in a few kilobytes, with a stack that has each kind of frame. */
#ifndef EHPROF_TESTS_UNIT_HOTSPOT_MODEL_H
#define EHPROF_TESTS_UNIT_HOTSPOT_MODEL_H

#include "arch/arch_ops.h"
#include "runtimes/hotspot/hotspot_vm.h"

/* The model's memory. */
enum {
	UNLOADS = 0x40,
	COLLECTIONS = 0x48,
	SEGMENT_MAP = 0x80,
	METHODS = 0x100, /* three, each with all that it points to */
	METHOD_BYTES = 0x100,
	HEAP = 0x400, /* four blocks of two segments */
	BLOCK_BYTES = 0x200,
	CALL_STUB = HEAP,
	INTERPRETER = HEAP + BLOCK_BYTES,
	COMPILED = HEAP + 2 * BLOCK_BYTES,
	STUB = HEAP + 3 * BLOCK_BYTES,
	MEMORY_BYTES = HEAP + 4 * BLOCK_BYTES + 0x100,
	/* From a block's start. */
	HEADER = 8,
	NAME = 0xe0,
	CODE = 0x100,
	METADATA = 0x180,
	SCOPES = 0x190,
	PCS = 0x1b0,
	/* From a method's. */
	CONSTANT = 0x08,
	BYTECODE = 0x30,
	POOL = 0x50,
	CLASS = 0x98,
	SYMBOLS = 0xb0,

	STACK = 0x100000,
	STACK_WORDS = 32,
	FRAME_BYTES = 32,
	NATIVE_CALLER = 0x7777,
};

struct machine {
	enum ehprof_isa isa;
	/* A method that makes one call, and a stub with a frame record. */
	const char *method, *stub;
	/* For each instruction of that method: where it is, and the bytes pushed by then. */
	struct {
		uint8_t at, pushed;
		bool is_saved;
	} places[8];
	uint8_t frame_complete, call_return, stub_body;
};

/* clang-format off */
static const struct machine machines[] = {
	{
		.isa = EHPROF_ISA_X86_64,
		/* mov %eax,-N(%rsp); push %rbp; sub; call; add; pop %rbp; ret */
		.method = "89842400c0feff" "55" "4883ec10" "e800010000"
			  "4883c410" "5d" "c3",
		/* push %rbp; mov %rsp,%rbp; nop; leave; ret */
		.stub = "55" "4889e5" "90" "c9" "c3",
		.places = { { 0, 8 }, { 7, 8 }, { 8, 16, true }, { 12, 32, true },
			    { 17, 32, true }, { 21, 16, true }, { 22, 8 } },
		.frame_complete = 12, .call_return = 17, .stub_body = 4,
	}, {
		.isa = EHPROF_ISA_ARM64,
		/* nop; sub; stp x29, x30; bl; ldp x29, x30; add; ret */
		.method = "1f2003d5" "ff8300d1" "fd7b01a9" "40000094"
			  "fd7b41a9" "ff830091" "c0035fd6",
		/* stp x29, x30; mov x29, sp; nop; mov sp, x29; ldp; ret */
		.stub = "fd7bbfa9" "fd030091" "1f2003d5" "bf030091" "fd7bc1a8"
			"c0035fd6",
		.places = { { 0, 0 }, { 4, 0 }, { 8, 32 }, { 12, 32, true },
			    { 16, 32, true }, { 20, 32 }, { 24, 0 } },
		.frame_complete = 12, .call_return = 16, .stub_body = 8,
	},
};
/* clang-format on */

static const struct machine *machine;
static uint8_t bytes[MEMORY_BYTES];
static const struct remote_memory memory = { -1, bytes, sizeof(bytes) };
static struct hotspot_vm *vm;
static struct {
	struct ehprof_stack_copy copy;
	struct ehprof_segment segment;
	uint64_t words[STACK_WORDS];
} stack;
static struct ehprof_regs regs;

static void put(uint64_t address, uint64_t value, size_t size)
{
	store_number(bytes + address, value, size, false);
}

static void put_field(uint64_t base, enum hotspot_field field, uint64_t value)
{
	put(base + vm->tables.fields[field].value, value,
	    vm->tables.fields[field].size);
}

static void put_hex(uint64_t address, const char *hex)
{
	for (; *hex; hex += 2)
		bytes[address++] = (uint8_t)strtoul(
			(const char[]){ hex[0], hex[1], 0 }, NULL, 16);
}

/* The fields from @first to @last take a word each. */
static void lay_out(enum hotspot_field first, enum hotspot_field last)
{
	for (unsigned int i = first; i <= last; i++) {
		vm->tables.fields[i].value = (i - first) * 8;
		vm->tables.fields[i].size = 4;
		vm->tables.fields[i].is_known = true;
	}
}

static void make_tables(void)
{
	vm->tables.version = 21;
	lay_out(VM_BLOCK_USED, VM_BLOCK_USED);
	lay_out(VM_BLOB_NAME, VM_NMETHOD_DEPENDENCIES);
	lay_out(VM_PC_OFFSET, VM_PC_SCOPE);
	lay_out(VM_METHOD_CONST, VM_METHOD_CONST);
	lay_out(VM_CONST_POOL, VM_CONST_NAME);
	lay_out(VM_POOL_CACHE, VM_POOL_FILE);
	lay_out(VM_CLASS_NAME, VM_CLASS_NAME);
	lay_out(VM_SYMBOL_LENGTH, VM_SYMBOL_TEXT);
	vm->tables.fields[VM_BLOCK_BYTES].value = HEADER;
	vm->tables.fields[VM_NMETHOD_BYTES].value = NAME - HEADER;
	vm->tables.fields[VM_PC_BYTES].value = 16;
	vm->tables.fields[VM_CONST_BYTES].value = BYTECODE - CONSTANT;
	vm->tables.fields[VM_POOL_BYTES].value = 32;
}

static uint64_t put_symbol(uint64_t method, int index, const char *text)
{
	uint64_t symbol = method + SYMBOLS + 24 * (uint64_t)index;

	put_field(symbol, VM_SYMBOL_LENGTH, strlen(text));
	memcpy(bytes + symbol + 8, text, strlen(text) + 1);
	return symbol;
}

/* Its eight bytes of bytecode are on line 10, and from the fifth on line 12. */
static void put_method(int index, const char *name)
{
	uint64_t at = METHODS + (uint64_t)index * METHOD_BYTES;

	put_field(at, VM_METHOD_CONST, at + CONSTANT);
	put_field(at + CONSTANT, VM_CONST_POOL, at + POOL);
	put_field(at + CONSTANT, VM_CONST_WORDS, (POOL - CONSTANT) / 8);
	put_field(at + CONSTANT, VM_CONST_FLAGS, 1);
	put_field(at + CONSTANT, VM_CONST_CODE_BYTES, 8);
	put_field(at + CONSTANT, VM_CONST_NAME, 1);
	put_hex(at + BYTECODE + 8, "ff01152200");
	put_field(at + POOL, VM_POOL_CACHE, at + 1);
	put_field(at + POOL, VM_POOL_CLASS, at + CLASS);
	put_field(at + POOL, VM_POOL_LENGTH, 3);
	put_field(at + POOL, VM_POOL_FILE, 2);
	put(at + POOL + 40, put_symbol(at, 0, name), 8);
	put(at + POOL + 48, put_symbol(at, 1, "C.java"), 8);
	put_field(at + CLASS, VM_CLASS_NAME, put_symbol(at, 2, "p/C"));
}

static void put_blob(uint64_t block, const char *name, const char *code)
{
	put_hex(SEGMENT_MAP + (block - HEAP) / 0x100, "0001");
	put_field(block, VM_BLOCK_USED, 1);
	memcpy(bytes + block + NAME, name, strlen(name) + 1);
	put_field(block + HEADER, VM_BLOB_NAME, block + NAME);
	put_field(block + HEADER, VM_BLOB_SIZE, BLOCK_BYTES - HEADER);
	put_field(block + HEADER, VM_BLOB_CODE, CODE - HEADER);
	put_field(block + HEADER, VM_BLOB_CODE_END, METADATA - HEADER);
	put_hex(block + CODE, code);
}

/* Method 1, with method 2 inlined around its call. */
static void put_compiled(uint32_t id)
{
	uint64_t blob = COMPILED + HEADER;

	put_blob(COMPILED, "nmethod", machine->method);
	put_field(blob, VM_BLOB_FRAME_WORDS, FRAME_BYTES / 8);
	put_field(blob, VM_BLOB_FRAME_COMPLETE, machine->frame_complete);
	put_field(blob, VM_NMETHOD_METHOD, METHODS + METHOD_BYTES);
	put_field(blob, VM_NMETHOD_ID, id);
	put_field(blob, VM_NMETHOD_STUBS, CODE + 0x40 - HEADER);
	put_field(blob, VM_NMETHOD_DEOPT, CODE + 0x44 - HEADER);
	put_field(blob, VM_NMETHOD_ORIGINAL_PC, 8);
	put_field(blob, VM_NMETHOD_METADATA, METADATA - HEADER);
	put_field(blob, VM_NMETHOD_SCOPES, SCOPES - HEADER);
	put_field(blob, VM_NMETHOD_PCS, PCS - HEADER);
	put_field(blob, VM_NMETHOD_DEPENDENCIES, PCS + 32 - HEADER);
	put(COMPILED + METADATA, METHODS + METHOD_BYTES, 8);
	put(COMPILED + METADATA + 8, METHODS + 2 * METHOD_BYTES, 8);
	put_hex(COMPILED + SCOPES + 1, "0102070201"
				       "0203020201");
	put_field(COMPILED + PCS, VM_PC_OFFSET, UINT32_MAX);
	put_field(COMPILED + PCS + 16, VM_PC_OFFSET, machine->call_return);
	put_field(COMPILED + PCS + 16, VM_PC_SCOPE, 6);
}

static uint64_t stack_at(unsigned int word)
{
	return STACK + word * 8ULL;
}

/* The call stub, interpreted method 0, the compiled method, and in it the stub. */
static void make_stack(void)
{
	unsigned int cache = 24 - (machine->isa == EHPROF_ISA_ARM64 ? 7 : 6);
	uint64_t *words = memset(stack.words, 0, sizeof(stack.words));

	stack.copy.nr_segments = 1;
	stack.segment = (struct ehprof_segment){ STACK, sizeof(stack.words) };
	words[29] = NATIVE_CALLER;
	words[25] = vm->call_stub_return;
	words[24] = stack_at(28);
	words[23] = stack_at(26);
	words[22] = stack_at(10);
	words[21] = METHODS;
	words[cache] = METHODS + 1;
	words[cache - 2] = METHODS + BYTECODE + 5;
	words[9] = INTERPRETER + CODE + 8;
	words[8] = stack_at(24);
	words[5] = COMPILED + CODE + machine->call_return;
	regs = (struct ehprof_regs){ STUB + CODE + machine->stub_body,
				     .valid = UINT32_MAX, .isa = machine->isa };
	regs.reg[vm->isa->sp] = regs.reg[vm->isa->fp] = stack_at(4);
}

static void open_model(const struct machine *chosen)
{
	machine = chosen;
	memset(bytes, 0, sizeof(bytes));
	vm = xcalloc(1, sizeof(*vm));
	vm->isa = ehprof_isa_info(machine->isa);
	vm->decoder = arch_ops_find(machine->isa)->decoder;
	vm->code = code_reader_new_empty();
	vm->heaps[vm->nr_heaps++] =
		(struct hotspot_heap){ HEAP, HEAP + 4 * BLOCK_BYTES,
				       SEGMENT_MAP, 8 };
	vm->call_stub_return = CALL_STUB + CODE;
	vm->reuse.unloads.addresses[0] = UNLOADS;
	vm->reuse.collections.addresses[0] = COLLECTIONS;
	make_tables();
	put_method(0, "outer");
	put_method(1, "middle");
	put_method(2, "inner");
	put_blob(CALL_STUB, "StubRoutines", machine->stub);
	put_blob(INTERPRETER, "Interpreter", machine->stub);
	put_blob(STUB, "copy", machine->stub);
	put_compiled(1);
	make_stack();
}

#endif
