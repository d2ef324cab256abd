// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds CPython in a binary: its version, its global state and its loop. A
 * program that embeds it need not export it, and may be stripped as well.
 */
#include "runtimes/python/python.h"

#include <ctype.h>

#include "arch/arch_ops.h"
#include "elf/elf_hash.h"
#include "runtimes/binary_search.h"
#include "util/vec.h"

#define MIN_LOOP_BYTES (16 << 10)
#define MAX_LOOP_BYTES (1 << 20)
#define BLOCK_BYTES (64 << 10)
#define MAX_SECTION_BYTES (64u << 20)
#define NR_OPCODES 256
#define MIN_HANDLERS 48
#define NR_RECENT 32
/* Every version's print() has this message, and nothing but a Python does. */
#define SIGNATURE "lost sys.stdout"
#define MIN_PROGRAM_BYTES (1u << 20)

enum {
	EVAL_CODE,
	RUNTIME,
	LOOP,
	OLD_LOOP,
	COLD_LOOP,
	WARM_LOOP,
	VERSION,
	FREE_THREADED,
	TRACES_REFERENCES,
	SINCE_3_10,
	SINCE_3_9,
	SINCE_3_8,
	SINCE_2_7,
	STRINGS_OF_2,
	FIRST_INTERPRETER,
	NR_SYMBOLS
};

/*
 * Reads the version from the suffix of extension modules, ".cpython-311-...".
 * Returns 0 if there is none. Letters there mean a build of another layout, but
 * for the "m" that builds had up to 3.7.
 */
static unsigned int version_by_suffix(struct elf_file *elf)
{
	static const char prefix[] = ".cpython-3";
	char text[8] = { 0 }, *end;
	uint64_t address;
	unsigned int minor;

	if (!binary_search_text(elf, prefix, strlen(prefix), &address) ||
	    !elf_file_read_address(elf, address + strlen(prefix), text,
				   sizeof(text) - 1))
		return 0;
	minor = (unsigned int)strtoul(text, &end, 10);
	if (!isdigit((uint8_t)*text) || isalpha((uint8_t)end[*end == 'm']))
		return 0;
	return PYTHON_VERSION(3, minor);
}

/* 0 if it is too old to tell, or a build with another layout. */
static unsigned int find_version(struct elf_file *elf,
				 const struct symbol_query *symbols)
{
	uint64_t version = 0;

	if (symbols[VERSION].found)
		elf_file_read_number_at(elf, symbols[VERSION].at.address,
					elf_file_info(elf)->word_size,
					&version);
	/* From 3.13, tracing references leaves objects as they are. */
	if (symbols[FREE_THREADED].found ||
	    (symbols[TRACES_REFERENCES].found && version >> 16 < 0x30d))
		return 0;
	if (symbols[VERSION].found)
		return version >> 24 == 3 ?
			       PYTHON_VERSION(3, version >> 16 & 0xff) :
			       0;
	if (symbols[STRINGS_OF_2].found)
		return symbols[SINCE_2_7].found ? PYTHON_VERSION(2, 7) : 0;
	/* A linker drops the functions that are neither used nor exported. */
	if (!elf_hash_find(elf, symbols[EVAL_CODE].name, NULL))
		return version_by_suffix(elf);
	if (symbols[SINCE_3_10].found)
		return PYTHON_VERSION(3, 10);
	if (symbols[SINCE_3_9].found)
		return PYTHON_VERSION(3, 9);
	if (symbols[SINCE_3_8].found)
		return PYTHON_VERSION(3, 8);
	if (symbols[RUNTIME].found)
		return PYTHON_VERSION(3, 7);
	return symbols[LOOP].found ? PYTHON_VERSION(3, 6) : 0;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Whether the x86-64 code holds an address in @data, absolute or relative. */
static bool refers_to(struct elf_file *elf, const struct exported *function,
		      const struct elf_section *data)
{
	AUTO_FREE uint8_t *code = xmalloc((size_t)function->size);

	if (!elf_file_read_address(elf, function->address, code,
				   (size_t)function->size))
		return false;
	for (size_t i = 0; i + 4 <= function->size; i++) {
		uint64_t next = function->address + i + 4;
		int32_t operand = (int32_t)load_u32(code + i);

		if ((uint64_t)operand - data->address < data->size ||
		    next + (uint64_t)operand - data->address < data->size)
			return true;
	}
	return false;
}

/* How many different words of the @count at @table point into @function. */
static size_t count_handlers(const uint64_t *table, size_t count,
			     const struct exported *function)
{
	AUTO_VEC VEC(uint64_t) handlers = { 0 };
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++)
		if (table[i] - function->address < function->size)
			vec_push(&handlers, table[i]);
	vec_sort(&handlers, compare_addresses);
	for (size_t i = 0; i < handlers.count; i++)
		distinct += !i || handlers.items[i] != handlers.items[i - 1];
	return distinct;
}

struct loop_search {
	struct elf_file *elf;
	struct unwind_tables *tables;
	const struct elf_section *text, *runtime;
	struct exported best;
	size_t nr_handlers;
	/* Tables that overlap lead to the same few functions again and again. */
	struct exported recent[NR_RECENT];
	size_t nr_looked_up;
};

static bool function_at(struct loop_search *search, uint64_t address,
			struct exported *out)
{
	uint64_t end;

	for (size_t i = 0; i < NR_RECENT; i++) {
		*out = search->recent[i];
		if (address - out->address < out->size)
			return true;
	}
	if (!unwind_tables_next_fde(search->tables, address, &out->address,
				    &end))
		return false;
	out->size = end - out->address;
	search->recent[search->nr_looked_up++ % NR_RECENT] = *out;
	return true;
}

static void try_table(struct loop_search *search, const uint64_t *table)
{
	for (size_t i = 0; i < NR_OPCODES; i++)
		if (table[i] - search->text->address >= search->text->size)
			return;
	/* Rare opcodes have their handlers in the cold part. */
	for (size_t i = 0; i < NR_OPCODES; i += NR_OPCODES / 16) {
		struct exported function;
		size_t count;

		if (!function_at(search, table[i], &function) ||
		    function.size < MIN_LOOP_BYTES ||
		    function.size > MAX_LOOP_BYTES)
			continue;
		count = count_handlers(table, NR_OPCODES, &function);
		if (count > search->nr_handlers &&
		    refers_to(search->elf, &function, search->runtime)) {
			search->best = function;
			search->nr_handlers = count;
		}
	}
}

static void search_section(struct loop_search *search, const char *name)
{
	const struct elf_section *data = elf_section(search->elf, name);
	const size_t table_bytes = NR_OPCODES * sizeof(uint64_t);
	AUTO_FREE uint64_t *block = xmalloc(BLOCK_BYTES);

	for (uint64_t offset = 0;
	     data && offset < MIN(data->size, MAX_SECTION_BYTES);
	     offset += BLOCK_BYTES - table_bytes) {
		size_t size = (size_t)MIN(data->size - offset, BLOCK_BYTES);

		if (!elf_file_read(search->elf, data->file_offset + offset,
				   block, size))
			return;
		/* The compiler aligns so large a table to 32 bytes. */
		for (size_t at = 0; at + table_bytes <= size; at += 32)
			try_table(search, block + at / sizeof(*block));
	}
}

/*
 * With no symbols, the loop is the function that uses the global state and that
 * a table of 256 opcode handlers points into.
 */
static void find_stripped_loop(struct elf_file *elf,
			       struct unwind_tables *tables,
			       const struct elf_section *runtime,
			       struct symbol_query *loop)
{
	struct loop_search search = { .elf = elf,
				      .tables = tables,
				      .text = elf_section(elf, ".text"),
				      .runtime = runtime,
				      .nr_handlers = MIN_HANDLERS };

	if (!search.text)
		return;
	search_section(&search, ".data.rel.ro");
	search_section(&search, ".rodata");
	loop->at = search.best;
	loop->found = search.best.size;
}

/* For a program in which neither a symbol nor a section gives Python away. */
static bool is_hidden_in(struct elf_file *elf)
{
	const struct elf_file_info *info = elf_file_info(elf);
	uint64_t address;

	return info->entry && info->size >= MIN_PROGRAM_BYTES &&
	       !elf_section(elf, ".symtab") &&
	       !elf_section(elf, ".gopclntab") &&
	       binary_search_text(elf, SIGNATURE, strlen(SIGNATURE), &address);
}

static void add_part(struct code_ranges *loop, struct elf_file *elf,
		     const struct symbol_query *symbol)
{
	if (symbol->found)
		code_ranges_add(loop, elf, symbol->at.address, symbol->at.size);
}

bool python_examine(struct elf_file *elf, struct unwind_tables *tables,
		    struct python_binary *binary, struct code_ranges *loop)
{
	struct symbol_query symbols[NR_SYMBOLS] = {
		[EVAL_CODE] = { "PyEval_EvalCode" },
		[RUNTIME] = { "_PyRuntime" },
		[LOOP] = { "_PyEval_EvalFrameDefault" },
		[OLD_LOOP] = { "PyEval_EvalFrameEx" },
		[COLD_LOOP] = { "_PyEval_EvalFrameDefault.cold" },
		[WARM_LOOP] = { "_PyEval_EvalFrameDefault.warm" },
		[VERSION] = { "Py_Version" },
		[FREE_THREADED] = { "_Py_DecRefShared" },
		[TRACES_REFERENCES] = { "_Py_ForgetReference" },
		[SINCE_3_10] = { "Py_NewRef" },
		[SINCE_3_9] = { "PyFrame_GetCode" },
		[SINCE_3_8] = { "PyCode_NewWithPosOnlyArgs" },
		[SINCE_2_7] = { "PyCapsule_New" },
		[STRINGS_OF_2] = { "PyString_FromString" },
		[FIRST_INTERPRETER] = { "PyInterpreterState_Head" },
	};
	/* From 3.10 the global state has a section to itself. */
	const struct elf_section *runtime = elf_section(elf, ".PyRuntime");
	bool reads_code = BINARY_SEARCH_KNOWS_X86 && tables &&
			  elf_file_info(elf)->isa == EHPROF_ISA_X86_64;

	elf_hash_find_all(elf, symbols, NR_SYMBOLS);
	if (!runtime && !symbols[EVAL_CODE].found && !is_hidden_in(elf))
		return false;
	*binary = (struct python_binary){
		.version = find_version(elf, symbols),
		.runtime = runtime ? runtime->address : 0,
		.lacks_symbols = !symbols[EVAL_CODE].found,
	};
	if (symbols[RUNTIME].found)
		binary->runtime = symbols[RUNTIME].at.address;
	else if (binary->version < PYTHON_VERSION(3, 7) &&
		 symbols[FIRST_INTERPRETER].found)
		binary->runtime = binary_search_variable(
			elf, &symbols[FIRST_INTERPRETER].at);
	if (binary->version == PYTHON_VERSION(2, 7))
		symbols[LOOP] = symbols[OLD_LOOP];
	if (!symbols[LOOP].found && runtime && reads_code)
		find_stripped_loop(elf, tables, runtime, &symbols[LOOP]);

	if (symbols[LOOP].at.size <= MAX_LOOP_BYTES)
		add_part(loop, elf, &symbols[LOOP]);
	if (loop->nr_parts) {
		binary->loop =
			arch_ops_code_address(elf, symbols[LOOP].at.address);
		add_part(loop, elf, &symbols[COLD_LOOP]);
		add_part(loop, elf, &symbols[WARM_LOOP]);
		binary_search_cold_part(elf, tables, &symbols[LOOP].at, loop);
		return true;
	}
	add_part(loop, elf, &symbols[OLD_LOOP]);
	if (!loop->nr_parts)
		code_ranges_add_whole_file(loop);
	return true;
}
