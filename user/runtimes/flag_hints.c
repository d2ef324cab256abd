// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognizes the runtimes that generate code, and the interpreters of other languages. */
#include "runtimes/flag_hints.h"

#include <string.h>

#include "elf/elf_hash.h"
#include "util/text.h"

#define MAX_ENTRY_POINTS 7
#define MIN_INTERPRETER_BYTES (96 << 10)
#define C_ONLY(language) \
	language " shows its C frames only: ehprof cannot read its functions"

static const struct runtime_ops engines[] = {
	{ .symbol = "node_module_register",
	  .frames = ENGINE_ALWAYS_FRAMED,
	  .hint = "to see JavaScript functions, start Node.js with --perf-basic-prof --interpreted-frames-native-stack" },
	{ .symbol = "gHotSpotVMStructs",
	  .frames = ENGINE_FRAMED_BY_JVM_OPTION,
	  .hint = "to see Java methods, start the JVM with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  .gap_hint =
		  "to see every caller of a Java method, start the JVM with -XX:+PreserveFramePointer" },
	{ .symbol = "coreclr_initialize",
	  .hint = "to see .NET methods, set DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0",
	  .gap_hint =
		  ".NET gives small methods no frame pointer: DOTNET_JITMinOpts=1 shows every caller, but slows the program" },
	{ .symbol = "enif_alloc",
	  .hint = "to see Erlang functions, start erl with +JPperf map" },
	{ .symbol = "ijl_apply_generic",
	  .hint = "to see Julia functions, set ENABLE_JITPROFILING=1" },
	{ .symbol = "wasmtime_store_new",
	  .file = "wasmtime",
	  .frames = ENGINE_ALWAYS_FRAMED,
	  .hint = "to see WebAssembly functions, start wasmtime with --profile=perfmap" },
	{ .symbol = "ruby_init",
	  .hint = "to see the methods that YJIT compiled, start Ruby with --yjit-perf" },
};

static const struct {
	const char *hint;
	/*
	 * All of a file whose name starts so counts as the loop, which has no
	 * symbol there. In another file, only the entry points do.
	 */
	const char *file;
	/* A program of this name, and a version, counts whatever it exports. */
	const char *programs[2];
	const char *entry_points[MAX_ENTRY_POINTS];
} unsupported[] = {
	{ .hint = C_ONLY("Perl"),
	  .programs = { "perl" },
	  .entry_points = { "Perl_runops_standard", "Perl_runops_debug" } },
	{ .hint = C_ONLY("PHP"),
	  .programs = { "php", "php-fpm" },
	  .entry_points = { "execute_ex", "zend_execute" } },
	{ .hint = C_ONLY("Tcl"), .entry_points = { "TclNRRunCallbacks" } },
	{ .hint = C_ONLY("R"), .entry_points = { "Rf_eval" } },
	{ .hint = C_ONLY("Guile"), .entry_points = { "scm_call_n" } },
	{ .hint = C_ONLY("PyPy"),
	  .file = "pypy",
	  .entry_points = { "pypy_main_startup" } },
	{ .hint = C_ONLY("Ruby"),
	  .file = "ruby",
	  .programs = { "ruby" },
	  .entry_points = { "ruby_run_node", "rb_vm_exec", "rb_eval_string" } },
	{ .hint = C_ONLY("Lua"),
	  .file = "lua",
	  .programs = { "lua", "luajit" },
	  .entry_points = { "luaV_execute", "lua_pcall", "lua_pcallk",
			    "lua_cpcall", "lua_call", "lua_callk",
			    "lua_resume" } },
};

const struct runtime_ops *engine_find(struct elf_file *obj)
{
	const char *file = text_basename(elf_file_info(obj)->path);

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		if ((engines[i].file && !strcmp(file, engines[i].file)) ||
		    elf_hash_find(obj, engines[i].symbol, NULL))
			return &engines[i];
	return NULL;
}

static bool is_named(struct elf_file *obj, const char *name)
{
	const char *file = text_basename(elf_file_info(obj)->path);

	if (text_starts_with(file, "lib"))
		file += strlen("lib");
	return name && text_starts_with(file, name);
}

static bool is_program(const char *file, const char *name)
{
	if (!name || !text_starts_with(file, name))
		return false;
	file += strlen(name);
	return !file[strspn(file, "0123456789.-")];
}

/* For one that is stripped and exports nothing. A launcher is far smaller. */
static const char *find_by_name(struct elf_file *obj, struct code_ranges *loop)
{
	const char *file = text_basename(elf_file_info(obj)->path);

	if (elf_file_info(obj)->size < MIN_INTERPRETER_BYTES ||
	    elf_section(obj, ".symtab"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
		if (is_program(file, unsupported[i].programs[0]) ||
		    is_program(file, unsupported[i].programs[1])) {
			code_ranges_add_whole_file(loop);
			return unsupported[i].hint;
		}
	}
	return NULL;
}

const char *unsupported_interpreter_find(struct elf_file *obj,
					 struct code_ranges *loop)
{
	struct symbol_query queries[ARRAY_SIZE(unsupported) * MAX_ENTRY_POINTS];
	size_t owners[ARRAY_SIZE(queries)], count = 0;
	const char *hint = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		owners[count] = i / MAX_ENTRY_POINTS;
		queries[count].name =
			unsupported[owners[count]]
				.entry_points[i % MAX_ENTRY_POINTS];
		count += queries[count].name != NULL;
	}
	elf_hash_find_all(obj, queries, count);
	for (size_t i = 0; i < count; i++) {
		if (!queries[i].found)
			continue;
		hint = unsupported[owners[i]].hint;
		if (is_named(obj, unsupported[owners[i]].file)) {
			code_ranges_add_whole_file(loop);
			break;
		}
		code_ranges_add(loop, obj, queries[i].at.address,
				queries[i].at.size);
	}
	return hint ?: find_by_name(obj, loop);
}
