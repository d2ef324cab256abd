// SPDX-License-Identifier: GPL-2.0-or-later
/* Names what people give in place of a profile that ehprof reads. */
#include "formats/format_readers.h"

#define SEARCHED_BYTES 4096
#define BY_FLAMEGRAPH(what, script) \
	what ": convert it with FlameGraph's '" script " FILE'"
#define PERF_DATA \
	"a perf.data file: use 'perf script -i FILE | ehprof report -'"

/* The first that matches wins. */
static const struct foreign_format {
	const char *start;
	const char *part; /* must stand near the start too, unless it is NULL */
	const char *advice;
} formats[] = {
	{ "\177ELF", NULL, "a program, not a profile: give it with --binary" },
	{ "PERFILE2", NULL, PERF_DATA },
	{ "2ELIFREP", NULL, PERF_DATA },
#if WITH_ANALYSIS
	{ "PERFFILE", NULL, PERF_DATA },
	{ "FLR", NULL,
	  "a Java Flight Recorder file: convert it with async-profiler's 'jfrconv -o collapsed FILE out.folded'" },
	{ "heap_v2/", NULL,
	  "a jemalloc heap profile: convert it with 'jeprof --collapsed PROGRAM FILE'" },
	{ "gmon", NULL,
	  "a gprof file, which holds no stacks: read it with 'gprof PROGRAM FILE'" },
	{ "# callgrind format", NULL,
	  "a Callgrind file, which holds no stacks: read it with 'callgrind_annotate FILE'" },
	{ "version: 1", "callgrind",
	  "a Callgrind file, which holds no stacks: read it with 'callgrind_annotate FILE'" },
	{ "go 1.", " trace",
	  "a Go execution trace: convert it with 'go tool trace -pprof=sched FILE'" },
	{ "#", "\n# Samples: ",
	  "a table from 'perf report': use 'perf script | ehprof report -'" },
	{ "Attaching ", "\n@",
	  BY_FLAMEGRAPH("bpftrace's output", "stackcollapse-bpftrace.pl") },
	{ "", "FUNCTION:NAME",
	  BY_FLAMEGRAPH("DTrace's output", "stackcollapse.pl") },
	{ "", "Full thread dump ",
	  BY_FLAMEGRAPH("a Java thread dump", "stackcollapse-jstack.pl") },
	{ "Analysis of sampling ", NULL,
	  BY_FLAMEGRAPH("the output of macOS's sample",
			"stackcollapse-sample.awk") },
	{ "{", "\"callFrame\"",
	  "a V8 .cpuprofile, which Chrome's DevTools open: for ehprof, record node itself" },
	{ "{", "speedscope.app",
	  "a speedscope file: have its profiler write folded text, as 'py-spy record -f raw' does" },
	{ "{\"meta\"", NULL,
	  "a Firefox Profiler timeline: load it at https://profiler.firefox.com" },
	{ "<?xml", "<svg",
	  "a picture: give the folded text that it was drawn from" },
#endif
	{ "<!DOCTYPE", NULL, "a web page, not a profile" },
	{ "<!doctype", NULL, "a web page, not a profile" },
	{ "<html", NULL, "a web page, not a profile" },
	{ "<?xml", NULL, "XML, not a profile that ehprof reads" },
	{ "{\"", NULL, "JSON, not a profile that ehprof reads" },
	{ "PK\3\4", NULL, "a zip archive: unpack it with 'unzip FILE'" },
	{ "\3757zXZ", NULL,
	  "compressed with xz: use 'xz -dc FILE | ehprof report -'" },
	{ "\50\265\57\375", NULL,
	  "compressed with zstd: use 'zstd -dc FILE | ehprof report -'" },
	{ "BZh9", NULL,
	  "compressed with bzip2: use 'bzip2 -dc FILE | ehprof report -'" },
};

const char *foreign_format_advice(struct span data)
{
	data.end = data.at + MIN(span_length(data), SEARCHED_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (span_starts_with(data, formats[i].start) &&
		    (!formats[i].part || span_has(data, formats[i].part)))
			return formats[i].advice;
	return NULL;
}
