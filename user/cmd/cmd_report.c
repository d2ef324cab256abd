// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof report: reads, merges and filters profiles, and writes one result. */
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "cmd/commands.h"
#include "formats/folded_write.h"
#include "formats/profile_write.h"
#include "formats/flame_graph.h"
#include "formats/pgo.h"
#include "formats/pprof_write.h"
#include "formats/text_report.h"
#include "formats/profile_read.h"
#include "symbols/symbolize_profile.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "symbols/symbol_warnings.h"
#include "util/options.h"
#include "util/output_file.h"
#include "util/text.h"

#define TERMINAL_ROWS 30

static const char help[] =
	"Usage: ehprof report [OPTION]... INPUT...\n"
	"Merge profiles and write a table, a flame graph or another format.\n"
	"An INPUT is a pprof or folded file, an HTTP URL, or - for standard input.\n"
	"\nOutput:\n"
	"  -o, --output FILE    write to FILE instead of standard output\n"
	"  -f, --format FORMAT  text, html, folded, pprof, llvm or gcov\n"
	"                       (default: by the extension of FILE, else text)\n"
	"      --value TYPE     the sample type to show, such as samples or alloc_space\n"
	"      --sort KEY       order the table by self (the default) or total\n"
	"  -n, --limit ROWS     0 for all (default: 30 on a terminal, else all)\n"
	"      --title TEXT     the flame graph's heading\n"
	"      --diff BASE      show what grew and shrank since BASE\n"
	"      --normalize      scale BASE to the same total first\n"
	"      --binary FILE    take names and lines for FILE's addresses from its DWARF\n"
	"      --debug-dir DIR  look in DIR too for the debug file of FILE\n"
	"      --gcc VERSION    write gcov for this gcc, such as 14 (default: the one\n"
	"                       that built FILE, else the one on PATH)\n"
	"\nFilters, each of which may be repeated:\n"
	"  -p, --pid PID        keep a process\n"
	"      --tid TID        keep a thread\n"
	"      --process NAME   keep processes by name; * and ? are wildcards\n"
	"      --thread NAME    keep threads by name\n"
	"      --label K=V      keep samples with a label\n"
	"      --focus REGEX    keep stacks that have a matching function\n"
	"      --ignore REGEX   drop stacks that have a matching function\n"
	"\nExamples:\n"
	"  ehprof report cpu.pb.gz\n"
	"  ehprof report --process nginx -o flame.html monday/*.pb.gz\n"
	"  ehprof report --diff before.pb.gz -o change.html after.pb.gz\n"
	"  ehprof report --format llvm --binary ./app -o app.prof cpu.pb.gz\n";

enum {
	OPT_VALUE = 256,
	OPT_SORT,
	OPT_TITLE,
	OPT_DIFF,
	OPT_NORMALIZE,
	OPT_BINARY,
	OPT_DEBUG_DIR,
	OPT_GCC,
	OPT_FILTER, /* plus its kind */
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, 'f' },
	{ "value", required_argument, NULL, OPT_VALUE },
	{ "sort", required_argument, NULL, OPT_SORT },
	{ "limit", required_argument, NULL, 'n' },
	{ "title", required_argument, NULL, OPT_TITLE },
	{ "diff", required_argument, NULL, OPT_DIFF },
	{ "normalize", no_argument, NULL, OPT_NORMALIZE },
	{ "binary", required_argument, NULL, OPT_BINARY },
	{ "debug-dir", required_argument, NULL, OPT_DEBUG_DIR },
	{ "gcc", required_argument, NULL, OPT_GCC },
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, OPT_FILTER + FILTER_TID },
	{ "process", required_argument, NULL, OPT_FILTER + FILTER_PROCESS },
	{ "thread", required_argument, NULL, OPT_FILTER + FILTER_THREAD },
	{ "label", required_argument, NULL, OPT_FILTER + FILTER_LABEL },
	{ "focus", required_argument, NULL, OPT_FILTER + FILTER_FOCUS },
	{ "ignore", required_argument, NULL, OPT_FILTER + FILTER_IGNORE },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct request {
	VEC(const char *) inputs, bases, debug_dirs;
	const char *output, *format_name, *value, *title, *binary;
	struct filter filter;
	enum format format; /* unless it is for a compiler */
	bool for_compiler;
	enum pgo_compiler compiler;
	enum totals_order order;
	uint64_t limit, gcc_version;
	bool has_limit, normalize, help;
};

static void request_free(struct request *request)
{
	vec_free(&request->inputs);
	vec_free(&request->bases);
	vec_free(&request->debug_dirs);
	filter_free(&request->filter);
}

static struct error *take_id(struct request *request, enum filter_kind kind)
{
	uint64_t id;

	TRY(parse_number(kind == FILTER_PID ? "--pid" : "--tid", optarg, 0,
			 INT64_MAX, &id));
	while (optarg[0] == '0' && optarg[1])
		optarg++;
	return filter_add(&request->filter, kind, optarg);
}

static struct error *take_option(struct request *request, int option)
{
	switch (option) {
	case 'o':
		request->output = optarg;
		return NULL;
	case 'f':
		request->format_name = optarg;
		return NULL;
	case OPT_VALUE:
		request->value = optarg;
		return NULL;
	case OPT_SORT:
		request->order = strcasecmp(optarg, "total") ? BY_SELF :
							       BY_TOTAL;
		if (request->order == BY_SELF &&
		    strcasecmp(optarg, "self") != 0)
			return error_usage(
				"--sort takes self or total, not '%s'", optarg);
		return NULL;
	case 'n':
		request->has_limit = true;
		return parse_number("--limit", optarg, 0, INT_MAX,
				    &request->limit);
	case OPT_TITLE:
		request->title = optarg;
		return NULL;
	case OPT_DIFF:
		vec_push(&request->bases, optarg);
		return NULL;
	case OPT_NORMALIZE:
		request->normalize = true;
		return NULL;
	case OPT_BINARY:
		request->binary = optarg;
		return NULL;
	case OPT_GCC:
		optarg[strcspn(optarg, ".")] = '\0';
		return parse_number("--gcc", optarg, 5, 99,
				    &request->gcc_version);
	case OPT_DEBUG_DIR:
		vec_push(&request->debug_dirs, optarg);
		return NULL;
	case 'p':
		return take_id(request, FILTER_PID);
	case OPT_FILTER + FILTER_TID:
		return take_id(request, FILTER_TID);
	case 'h':
		request->help = true;
		return NULL;
	default:
		return filter_add(&request->filter, option - OPT_FILTER,
				  optarg);
	}
}

static struct error *choose_format(struct request *request)
{
	const char *name = request->format_name;
	struct error *err;

	request->format =
		profile_format_from_path(request->output, FORMAT_TEXT);
	if (!name)
		return NULL;
	request->compiler = strcasecmp(name, "gcov") ? PGO_LLVM : PGO_GCC;
	request->for_compiler = request->compiler == PGO_GCC ||
				!strcasecmp(name, "llvm");
	if (request->for_compiler) {
		request->format = FORMAT_TEXT;
		return NULL;
	}
	err = profile_format_parse(name, &request->format);
	if (!err)
		return NULL;
	error_free(err);
	return error_usage(
		"unknown format '%s': choose text, html, folded, pprof, llvm or gcov",
		name);
}

static struct error *check_request(const struct request *request)
{
	if (!request->inputs.count)
		return error_usage(
			"no profile to read: see 'ehprof report --help'");
	if (request->bases.count &&
	    (request->for_compiler || request->format == FORMAT_PPROF))
		return error_usage("--diff works with text, html and folded");
	if (request->normalize && !request->bases.count)
		return error_usage("--normalize needs --diff");
	if (request->debug_dirs.count && !request->binary)
		return error_usage(
			"--debug-dir needs --binary; to name a whole profile, use 'ehprof symbolize'");
	if (request->gcc_version && request->compiler != PGO_GCC)
		return error_usage("--gcc needs --format gcov");
	if (request->binary && request->for_compiler && !WITH_DWARF)
		return error_not_built("reading source lines", "DWARF");
	return NULL;
}

static struct error *parse_request(int argc, char **argv,
				   struct request *request)
{
	for (;;) {
		int option;

		TRY(options_next(argc, argv, options, false, &option));
		if (option < 0)
			break;
		TRY(take_option(request, option));
	}
	if (request->help)
		return NULL;
	for (int i = optind; i < argc; i++)
		vec_push(&request->inputs, argv[i]);
	TRY(choose_format(request));
	TRY(check_request(request));
	vec_push(&request->debug_dirs, NULL);
	return NULL;
}

static struct error *add_input(const struct filter *filter, const char *source,
			       struct profile **sum)
{
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_FREE char *name = profile_read_name(source);
	AUTO_FREE bool *keep = NULL;

	TRY(profile_read(source, &profile));
	if (filter->rules.count)
		keep = filter_apply(filter, profile);
	if (!*sum && !keep) {
		*sum = TAKE(profile);
		return NULL;
	}
	if (!*sum)
		*sum = profile_new();
	return error_context(profile_merge(*sum, profile, keep),
			     "cannot merge %s", name);
}

static struct error *keep_value(struct profile *profile, const char *name)
{
	AUTO_BUF struct buf types = { 0 };
	int value = profile_find_type(profile, name);

	if (value >= 0) {
		profile_keep_value(profile, (uint32_t)value);
		return NULL;
	}
	profile_list_types(profile, &types);
	return error_new("no sample type '%s': the profile has %s", name,
			 buf_text(&types));
}

/* The caller frees @out after an error too. */
static struct error *load(const struct request *request,
			  const char *const *sources, size_t count,
			  struct profile **out)
{
	for (size_t i = 0; i < count; i++)
		TRY(add_input(&request->filter, sources[i], out));
	return request->value ? keep_value(*out, request->value) : NULL;
}

static struct error *
write_for_compiler(const struct request *request, const struct profile *profile,
		   uint32_t mapping, unsigned int built_by_gcc, struct buf *out)
{
	struct pgo_target target = { .compiler = request->compiler,
				     .gcc_version =
					     (unsigned int)request->gcc_version,
				     .built_by_gcc = built_by_gcc };
	CLEANUP(pgo_free) struct pgo pgo;

	TRY(pgo_init(&pgo, profile, mapping, &target));
	if (request->compiler == PGO_LLVM)
		pgo_llvm_write(&pgo, out);
	else
		pgo_gcov_write(&pgo, out);
	return NULL;
}

static char *title_of(const struct request *request)
{
	AUTO_FREE char *name = NULL;

	if (request->title)
		return xstrdup(request->title);
	name = profile_read_name(request->inputs.items[0]);
	if (request->inputs.count > 1)
		return xasprintf("%s and %zu more", text_basename(name),
				 request->inputs.count - 1);
	return xstrdup(strstr(name, "://") ? name : text_basename(name));
}

static struct view compare(const struct request *request,
			   const struct profile *both)
{
	struct view view = { both, 1, .compared = true, .base_scale = 1 };
	int64_t base = profile_total(both, 0), after = profile_total(both, 1);

	if (request->normalize && base > 0 && after > 0)
		view.base_scale = (double)after / (double)base;
	return view;
}

static struct error *write_view(const struct request *request,
				struct profile *profile, struct buf *out)
{
	AUTO_PROFILE struct profile *base = NULL, *both = NULL;
	AUTO_FREE char *title = title_of(request);
	struct view view;

	if (request->bases.count) {
		TRY(load(request, request->bases.items, request->bases.count,
			 &base));
		TRY(profile_share_types(profile, base));
	}
	view = view_of(profile);
	if (request->format == FORMAT_FOLDED)
		view.value = folded_value(profile);
	if (base) {
		both = profile_compare(base, profile, view.value);
		view = compare(request, both);
	}
	if (request->filter.rules.count && !view.profile->samples.count)
		return error_new("no sample matches the filters");
	view.title = title;
	if (request->format == FORMAT_PPROF)
		return pprof_write(profile, out);
	if (request->format == FORMAT_FOLDED)
		return folded_write_view(&view, out);
	if (request->format == FORMAT_HTML)
		return flame_graph_write_view(&view, out);
	text_report_write(&view, request->order, request->limit, out);
	return NULL;
}

static struct error *make_report(const struct request *request, struct buf *out)
{
	CLEANUP(symbol_warnings_free) struct symbol_warnings warnings = { 0 };
	struct symbols_options symbols = {
		.dwarf = WITH_DWARF,
		.debug_dirs = request->debug_dirs.items,
		.shows_progress = true,
		.warn = symbol_warnings_add,
		.context = &warnings,
	};
	AUTO_PROFILE struct profile *profile = NULL;
	unsigned int built_by_gcc = 0;
	uint32_t mapping;

	TRY(load(request, request->inputs.items, request->inputs.count,
		 &profile));
	mapping = profile->mappings.count > 1;
	if (request->binary)
		TRY(symbolize_binary(request->binary, &symbols, profile,
				     &mapping, &built_by_gcc));
	symbol_warnings_print(&warnings, SIZE_MAX);
	if (request->for_compiler)
		return write_for_compiler(request, profile, mapping,
					  built_by_gcc, out);
	return write_view(request, profile, out);
}

static bool suits_terminal(const struct request *request)
{
	if (request->for_compiler)
		return request->compiler == PGO_LLVM;
	return request->format != FORMAT_PPROF;
}

struct error *cmd_report(int argc, char **argv, int *status)
{
	CLEANUP(request_free) struct request request = { .output = "-" };
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	AUTO_BUF struct buf report = { 0 };

	TRY(parse_request(argc, argv, &request));
	if (request.help) {
		fputs(help, stdout);
		return NULL;
	}
	TRY(output_file_open(request.output, &output));
	if (output_file_is_terminal(output) && !suits_terminal(&request))
		return error_usage(
			"that format is binary: name a file with -o");
	if (output_file_is_terminal(output) && !request.has_limit)
		request.limit = TERMINAL_ROWS;
	TRY(make_report(&request, &report));
	return output_file_write(output, &report);
}
