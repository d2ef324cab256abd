// SPDX-License-Identifier: GPL-2.0-or-later
/* Recognizes the runtimes that generate code. */
#include "runtimes/engines.h"

#include <string.h>

#include "runtimes/exports.h"
#include "util/text.h"

static const struct {
	const char *symbol, *file, *hint; /* either of the first two will do */
} engines[] = {
	{ "node_module_register", NULL,
	  "to see JavaScript functions, start Node.js with --perf-basic-prof --interpreted-frames-native-stack" },
	{ "gHotSpotVMStructs", NULL,
	  "to see Java methods, start the JVM with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
	{ "coreclr_initialize", NULL,
	  "to see .NET methods, set DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0" },
	{ "enif_alloc", NULL,
	  "to see Erlang functions, start erl with +JPperf map" },
	{ "ijl_apply_generic", NULL,
	  "to see Julia functions, set ENABLE_JITPROFILING=1" },
	{ "wasmtime_store_new", "wasmtime",
	  "to see WebAssembly functions, start wasmtime with --profile=perfmap" },
	{ "ruby_init", NULL,
	  "to see the methods that YJIT compiled, start Ruby with --yjit-perf" },
};

const char *engine_hint(struct object *obj)
{
	const char *file = text_basename(object_info(obj)->path);

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		if ((engines[i].file && !strcmp(file, engines[i].file)) ||
		    exports_find(obj, engines[i].symbol, NULL))
			return engines[i].hint;
	return NULL;
}
