// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of runtimes, and how each is recognized. */
#include "runtimes/runtime_list.h"

#include <string.h>

#include "elf/elf_hash.h"
#include "util/text.h"

#define MIN_INTERPRETER_BYTES (96 << 10)
#define RUNTIME(...) (&(const struct runtime_ops){ __VA_ARGS__ })
/* For what is left over by the runtime that reads the usual builds. */
#define UNUSUAL(is_built, language, builds)                                \
	.c_only_hint =                                                     \
		(is_built) ? language                                      \
			" shows its C frames only: ehprof reads " builds : \
			     language                                      \
			" shows its C frames only: this ehprof was built without it"
#define C_ONLY(language)        \
	.c_only_hint = language \
		" shows its C frames only: ehprof cannot read its functions"

static const struct runtime_ops *const runtimes[] = {
#if WITH_PYTHON
	&python_runtime,
#else
	RUNTIME(UNUSUAL(0, "Python", ""),
		.entry_points = { "_PyEval_EvalFrameDefault",
				  "PyEval_EvalFrameEx" }),
#endif
#if WITH_LUA
	&lua_runtime,
#endif
#if WITH_RUBY
	&ruby_runtime,
#endif
#if WITH_PHP
	&php_runtime,
#endif
#if WITH_PERL
	&perl_runtime,
#endif
	RUNTIME(.jit_symbol = "node_module_register",
		.frames = JIT_ALWAYS_FRAMED,
		.flag_hint =
			"to see JavaScript functions, start Node.js with --perf-basic-prof --interpreted-frames-native-stack"),
	RUNTIME(.jit_symbol = "gHotSpotVMStructs",
		.frames = JIT_FRAMED_BY_JVM_OPTION,
		.flag_hint =
			"to see Java methods, start the JVM with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		.gap_hint =
			"to see every caller of a Java method, start the JVM with -XX:+PreserveFramePointer"),
	RUNTIME(.jit_symbol = "coreclr_initialize",
		.flag_hint =
			"to see .NET methods, set DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0",
		.gap_hint =
			".NET gives small methods no frame pointer: DOTNET_JITMinOpts=1 shows every caller, but slows the program"),
	RUNTIME(.jit_symbol = "enif_alloc",
		.flag_hint =
			"to see Erlang functions, start erl with +JPperf map"),
	RUNTIME(.jit_symbol = "ijl_apply_generic",
		.flag_hint =
			"to see Julia functions, set ENABLE_JITPROFILING=1"),
	RUNTIME(.jit_symbol = "wasmtime_store_new", .jit_file = "wasmtime",
		.frames = JIT_ALWAYS_FRAMED,
		.flag_hint =
			"to see WebAssembly functions, start wasmtime with --profile=perfmap"),
	RUNTIME(UNUSUAL(WITH_PERL, "Perl",
			"threaded x86-64 and arm64 builds of 5.26 to 5.40"),
		.programs = { "perl" },
		.entry_points = { "Perl_runops_standard",
				  "Perl_runops_debug" }),
	RUNTIME(UNUSUAL(WITH_PHP, "PHP",
			"64-bit builds of 7.4 to 8.4 that are not thread-safe"),
		.programs = { "php", "php-fpm" },
		.entry_points = { "execute_ex", "zend_execute" }),
	RUNTIME(C_ONLY("Tcl"), .entry_points = { "TclNRRunCallbacks" }),
	RUNTIME(C_ONLY("R"), .entry_points = { "Rf_eval" }),
	RUNTIME(C_ONLY("Guile"), .entry_points = { "scm_call_n" }),
	RUNTIME(C_ONLY("PyPy"), .loop_file = "pypy",
		.entry_points = { "pypy_main_startup" }),
	RUNTIME(UNUSUAL(WITH_RUBY, "Ruby", "64-bit builds of 2.7 to 3.4"),
		.jit_symbol = "ruby_init",
		.flag_hint =
			"to see the methods that YJIT compiled, start Ruby with --yjit-perf",
		.loop_file = "ruby", .programs = { "ruby" },
		.entry_points = { "ruby_run_node", "rb_vm_exec",
				  "rb_eval_string" }),
	RUNTIME(UNUSUAL(WITH_LUA, "Lua", "5.1 to 5.4, and not LuaJIT"),
		.loop_file = "lua", .programs = { "lua", "luajit" },
		.entry_points = { "luaV_execute", "lua_pcall", "lua_pcallk",
				  "lua_cpcall", "lua_call", "lua_callk",
				  "lua_resume" }),
};

static bool has_jit(struct elf_file *elf, const struct runtime_ops *runtime)
{
	const char *file = text_basename(elf_file_info(elf)->path);

	return (runtime->jit_file && !strcmp(file, runtime->jit_file)) ||
	       (runtime->jit_symbol &&
		elf_hash_find(elf, runtime->jit_symbol, NULL));
}

static bool is_named(struct elf_file *elf, const char *name)
{
	const char *file = text_basename(elf_file_info(elf)->path);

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

/* For an interpreter that is stripped and exports nothing. A launcher is far smaller. */
static const char *find_by_name(struct elf_file *elf, struct code_ranges *loop)
{
	const char *file = text_basename(elf_file_info(elf)->path);

	if (elf_file_info(elf)->size < MIN_INTERPRETER_BYTES ||
	    elf_section(elf, ".symtab"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (is_program(file, runtimes[i]->programs[0]) ||
		    is_program(file, runtimes[i]->programs[1])) {
			code_ranges_add_whole_file(loop);
			return runtimes[i]->c_only_hint;
		}
	}
	return NULL;
}

/* Fills in @loop and returns a hint, if @elf holds an interpreter that cannot be read. */
static const char *find_c_only(struct elf_file *elf, struct code_ranges *loop)
{
	struct symbol_query queries[ARRAY_SIZE(runtimes) * MAX_ENTRY_POINTS];
	size_t owners[ARRAY_SIZE(queries)], count = 0;
	const char *hint = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		owners[count] = i / MAX_ENTRY_POINTS;
		queries[count].name =
			runtimes[owners[count]]
				->entry_points[i % MAX_ENTRY_POINTS];
		count += queries[count].name != NULL;
	}
	elf_hash_find_all(elf, queries, count);
	for (size_t i = 0; i < count; i++) {
		if (!queries[i].found)
			continue;
		hint = runtimes[owners[i]]->c_only_hint;
		if (is_named(elf, runtimes[owners[i]]->loop_file)) {
			code_ranges_add_whole_file(loop);
			break;
		}
		code_ranges_add(loop, elf, queries[i].at.address,
				queries[i].at.size);
	}
	return hint ?: find_by_name(elf, loop);
}

bool runtime_list_detect(struct elf_file *elf, struct unwind_tables *tables,
			 struct runtime_dso *out)
{
	struct interpreter *interpreter = &out->interpreter;
	bool switches_stacks = stack_switches_find(elf, &out->switches);

	interpreter->word = elf_file_info(elf)->word_size;
	interpreter->layout.isa = elf_file_info(elf)->isa;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (!out->jit_runtime && has_jit(elf, runtimes[i]))
			out->jit_runtime = runtimes[i];
		if (!interpreter->loop.nr_parts && runtimes[i]->detect &&
		    runtimes[i]->detect(elf, tables, interpreter,
					&out->interp_hint))
			interpreter->runtime = runtimes[i];
	}
	if (!interpreter->loop.nr_parts)
		out->interp_hint = find_c_only(elf, &interpreter->loop);
	return interpreter->loop.nr_parts || out->jit_runtime ||
	       switches_stacks;
}
