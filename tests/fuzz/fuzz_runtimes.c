// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads what a runtime leaves for profilers. The first byte chooses: a perf map,
 * a jitdump, an interpreter's memory or Go's tables.
 */
#include <stdlib.h>
#include <string.h>

#include "symbols/go_symbols.h"
#include "runtimes/interp_frames.h"
#include "runtimes/jit/jit_symbols.h"
#include "runtimes/lua/lua.h"
#include "runtimes/python/python.h"

#define PART_BYTES 256

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef void parse_fn(struct jit_symbols *names, struct jit_position *position,
		      const char *bytes, size_t size);

static struct jit_symbols *read_growing(parse_fn *parse, const char *bytes,
					size_t size, size_t step)
{
	struct jit_symbols *names = jit_symbols_new(0);
	struct jit_position position = { 0 };

	for (size_t end = 0; end < size;) {
		uint64_t before = UINT64_MAX;

		end = MIN(size, end + step);
		while (!position.broken && position.offset < end &&
		       position.offset != before) {
			before = position.offset;
			parse(names, &position, bytes + before, end - before);
		}
	}
	return names;
}

static void read_backwards(const char *bytes, size_t size, size_t step)
{
	struct jit_symbols *names = jit_symbols_new(0);
	struct jit_position position = { .older_bytes = size };

	while (position.older_bytes) {
		uint64_t end = position.older_bytes;
		size_t part = (size_t)MIN(end, step);

		perf_map_parse_older(names, &position, bytes + end - part,
				     part);
		if (position.older_bytes >= end)
			abort();
	}
	jit_symbols_free(names);
}

/* A file gives the same names however it grew. */
static void try_jit(parse_fn *parse, const char *bytes, size_t size)
{
	struct jit_symbols *whole = read_growing(parse, bytes, size, size);
	struct jit_symbols *grown = read_growing(parse, bytes, size, 7);

	for (uint64_t address = 0; address < 256; address += 3) {
		uint64_t time_ns = address & 1 ? JIT_NEWEST : address;
		struct jit_code first, second;

		jit_symbols_find(whole, address, time_ns, &first);
		jit_symbols_find(grown, address, time_ns, &second);
		if (strcmp(buf_text(&first.name), buf_text(&second.name)) !=
			    0 ||
		    (time_ns != JIT_NEWEST && first.same_until_ns <= time_ns))
			abort();
		buf_free(&first.name);
		buf_free(&second.name);
	}
	jit_symbols_free(whole);
	jit_symbols_free(grown);
	if (parse == perf_map_parse)
		read_backwards(bytes, size, 40);
}

/* Arranges and names any entries, among any calls of the loop. */
static void try_stack(const struct interpreter *interpreter,
		      const struct interp_code *code, const uint8_t *data,
		      size_t size)
{
	struct interp_stack stack = { interpreter, .count = MIN(size / 4, 32),
				      .is_complete = size & 1,
				      .native_is_complete = size & 2 };
	AUTO_FREE struct interp_entry *entries = stack.entries =
		xcalloc(stack.count + 1, sizeof(*entries));

	vec_push(&stack.calls, size % 3);
	for (size_t i = 0; i < stack.count; i++) {
		const uint8_t *bytes = data + size - 4 * (i + 1);

		entries[i] = (struct interp_entry){ .key.kind = bytes[0] % 3,
						    .code = bytes[0] & 16 ?
								    NULL :
								    code,
						    .position = bytes[1] * 4u,
						    .flags = bytes[2] };
		if (bytes[3] < 32)
			vec_push(&stack.calls, bytes[3] % 4);
	}
	if (interpreter->runtime->arrange(&stack))
		for (size_t i = 0; i < stack.count; i++)
			interpreter->runtime->describe(
				&stack, i, &(struct source_frame){ "" });
	vec_free(&stack.calls);
}

/* Puts a code object, a string and bytes in place, with their types. */
static void plant_objects(uint8_t *memory, size_t word)
{
	static const char *const types[] = { "code", "str", "bytes" };

	for (uint64_t i = 0; i < ARRAY_SIZE(types); i++) {
		uint64_t type = 3 * PART_BYTES + 64 * i, name = type + 48;

		memcpy(memory + i * PART_BYTES + word, &type, word);
		memcpy(memory + type + 3 * word, &name, word);
		memcpy(memory + name, types[i], strlen(types[i]) + 1);
	}
}

static void try_python(unsigned int choice, const uint8_t *data, size_t size)
{
	struct interpreter python = { &python_runtime,
				      .word = choice & 16 ? 4 : 8 };
	struct interp_code *code = xcalloc(1, sizeof(*code));
	uint8_t memory[4 * PART_BYTES] = { 0 };
	const struct remote_memory remote = { -1, memory, sizeof(memory) };
	unsigned int minor = 5 + choice % 16 % 10;

	python_choose_offsets(
		minor == 5 ? PYTHON_VERSION(2, 7) : PYTHON_VERSION(3, minor),
		choice & 16 ? EHPROF_ISA_ARM : EHPROF_ISA_X86_64, &python);
	memcpy(memory, data, MIN(size, sizeof(memory)));
	plant_objects(memory, python.word);
	python_read_code(&python, &remote, &(struct code_key){ 0 }, code);
	buf_add(&code->lines, data, MIN(size, 64));
	for (uint32_t position = 0; position < 1024; position += 50)
		python_line_at(&python, code, 0, position);
	try_stack(&python, code, data, size);
	interp_code_free(code);
}

static void try_lua(unsigned int choice, const uint8_t *data, size_t size)
{
	struct interpreter lua = { &lua_runtime, .word = choice & 4 ? 4 : 8 };
	struct interp_code *code = xcalloc(1, sizeof(*code));
	uint8_t memory[8 * PART_BYTES] = { 0 };
	const struct remote_memory remote = { -1, memory, sizeof(memory) };

	lua_choose_offsets(1 + choice % 4,
			   choice & 4 ? EHPROF_ISA_X86_32 : EHPROF_ISA_X86_64,
			   &lua);
	memcpy(memory, data, MIN(size, sizeof(memory)));
	memory[lua.word] = 9; /* a prototype's tag */
	lua_read_code(&lua, &remote, &(struct code_key){ 0 }, code);
	try_stack(&lua, code, data, size);
	interp_code_free(code);
}

/* These have their offsets from a binary, so one column of each table stands in. */
static void try_others(unsigned int choice, const uint8_t *data, size_t size)
{
#define ROW(name, ...) (const uint16_t[]){ __VA_ARGS__ }[3],
	const uint16_t ruby[] = {
#include "runtimes/ruby/ruby_offsets.def"
	}, php[] = {
#include "runtimes/php/php_offsets.def"
	}, perl[] = {
#include "runtimes/perl/perl_offsets.def"
	};
#undef ROW
	struct interpreter interpreter = { .word = 8 };
	struct interp_code *code = xcalloc(1, sizeof(*code));
	uint8_t memory[8 * PART_BYTES] = { 0 };
	const struct remote_memory remote = { -1, memory, sizeof(memory) };

	if (choice % 3 == 0) {
		interpreter.runtime = &ruby_runtime;
		memcpy(interpreter.offsets, ruby, sizeof(ruby));
	} else if (choice % 3 == 1) {
		interpreter.runtime = &php_runtime;
		memcpy(interpreter.offsets, php, sizeof(php));
	} else {
		interpreter.runtime = &perl_runtime;
		memcpy(interpreter.offsets, perl, sizeof(perl));
	}
	memcpy(memory, data, MIN(size, sizeof(memory)));
	interpreter.runtime->read_code(
		&interpreter, &remote,
		&(struct code_key){ .kind = choice / 3 % 2 }, code);
	try_stack(&interpreter, code, data, size);
	interp_code_free(code);
}

/* A Go program whose code and tables are the input. */
struct go_file {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[3];
	char section_names[16];
	uint64_t module[48];
	uint8_t table_header[8];
	uint8_t parts[7][PART_BYTES];
};

static void make_go_file(struct go_file *file, unsigned int choice)
{
	static const uint8_t magics[] = { 0xfa, 0xf0, 0xf1, 0xf1 };
	const uint64_t parts = offsetof(struct go_file, parts);

	file->header = (Elf64_Ehdr){
		.e_ident = "\177ELF\2\1\1",
		.e_type = ET_EXEC,
		.e_machine = choice & 4 ? EM_AARCH64 : EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct go_file, segment),
		.e_shoff = offsetof(struct go_file, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 3,
		.e_shstrndx = 1,
	};
	file->segment = (Elf64_Phdr){ PT_LOAD, PF_R | PF_X,
				      .p_filesz = sizeof(*file),
				      .p_memsz = sizeof(*file) };
	file->sections[1] = (Elf64_Shdr){
		0, SHT_STRTAB, .sh_size = sizeof(file->section_names),
		.sh_offset = offsetof(struct go_file, section_names)
	};
	file->sections[2] =
		(Elf64_Shdr){ 1, SHT_PROGBITS, .sh_size = sizeof(file->module),
			      .sh_offset = offsetof(struct go_file, module) };
	strcpy(file->section_names + 1, ".go.module");
	memcpy(file->table_header, "?\xff\xff\xff\0\0\1\10", 8);
	file->table_header[0] = magics[choice & 3];
	file->module[0] = offsetof(struct go_file, table_header);
	for (size_t i = 0; i < 6; i++) {
		file->module[1 + 3 * i] = parts + i * PART_BYTES;
		file->module[2 + 3 * i] = file->module[3 + 3 * i] = PART_BYTES;
	}
	file->module[22] = file->module[38] = file->module[40] =
		parts + 6 * PART_BYTES;
}

static void try_go(unsigned int choice, const uint8_t *data, size_t size)
{
	/* Names and files that chance would take long to find. */
	static const char *const names[] = { "runtime.asmcgocall", "crosscall2",
					     "runtime.systemstack",
					     "runtime.clone" };
	static const struct unwind_tables_options options = { .no_derive =
								      true };
	struct debuginfo_frame frames[DEBUGINFO_MAX_FRAMES];
	AUTO_BUF struct buf text = { 0 };
	struct go_file file = { 0 };
	struct unwind_table *chunk = NULL;
	struct go_pclntab *table;
	struct unwind_tables *tables;
	struct elf_file *obj;

	make_go_file(&file, choice);
	/* The index and the records come first, as they matter most. */
	for (size_t i = 0; i < size && i < sizeof(file.parts); i++)
		file.parts[(12 - i / PART_BYTES) % 7][i % PART_BYTES] = data[i];
	strcpy((char *)file.parts[0], names[choice >> 3 & 3]);
	strcpy((char *)file.parts[2], "a.s");
	if (elf_file_from_memory(&file, sizeof(file), "go", &obj) ||
	    unwind_tables_new(obj, &options, &tables))
		abort();
	table = go_pclntab_open(obj);
	if (!table)
		abort();
	for (uint64_t at = sizeof(file) - PART_BYTES; at < sizeof(file);
	     at += 37)
		go_symbols_find(table, at, &text, frames);
	error_free(unwind_tables_build(tables, sizeof(file) - 1, &chunk));
	free(chunk);
	go_pclntab_close(table);
	unwind_tables_free(tables);
	elf_file_free(obj);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	if (data[0] % 4 < 2)
		try_jit(data[0] % 4 ? jitdump_parse : perf_map_parse,
			(const char *)data + 1, MIN(size - 1, 4096));
	else if (data[0] % 4 == 2 && data[0] >= 192)
		try_others(data[0] / 4, data + 1, size - 1);
	else if (data[0] % 4 == 2 && data[0] & 128)
		try_lua(data[0] / 4, data + 1, size - 1);
	else if (data[0] % 4 == 2)
		try_python(data[0] / 4, data + 1, size - 1);
	else
		try_go(data[0] / 4, data + 1, size - 1);
	return 0;
}
