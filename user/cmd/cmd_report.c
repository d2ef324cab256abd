// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof report: reads, merges and filters profiles, and writes one result. */
#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "formats/format_writers.h"
#include "formats/profile_write.h"
#include "formats/pgo.h"
#include "formats/profile_read.h"
#include "symbols/symbolize_profile.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "symbols/symbol_warnings.h"
#include "util/options.h"
#include "util/output_file.h"
#include "util/text.h"

#define TERMINAL_ROWS 30
#define LIMIT_NOT_GIVEN UINT32_MAX

struct request {
	text_list inputs, bases, debug_dirs;
	const char *output, *format_name, *value, *title, *binary;
	struct filter filter;
	enum format format; /* unless it is for a compiler */
	bool for_compiler;
	enum pgo_compiler compiler;
	enum totals_order order;
	uint32_t limit, gcc_version;
	bool normalize, help;
};

static void request_free(struct request *request)
{
	vec_free(&request->inputs);
	vec_free(&request->bases);
	vec_free(&request->debug_dirs);
	filter_free(&request->filter);
}

static struct error *set_order(const struct assignment *to)
{
	struct request *request = to->target;

	request->order = strcasecmp(to->value, "total") ? BY_SELF : BY_TOTAL;
	if (request->order == BY_SELF && strcasecmp(to->value, "self") != 0)
		return error_usage("--sort takes self or total, not '%s'",
				   to->value);
	return NULL;
}

static struct error *set_major_version(const struct assignment *to)
{
	to->value[strcspn(to->value, ".")] = '\0';
	return options_set_u32(to);
}

static struct error *add_filter(const struct assignment *to)
{
	struct request *request = to->target;

	return filter_add(&request->filter, to->row->variant, to->value);
}

/* Ids are matched as text, so leading zeros must go. */
static struct error *add_id_filter(const struct assignment *to)
{
	struct assignment plain = *to;
	uint64_t id;

	TRY(parse_number(to->blame, to->value, 0, INT64_MAX, &id));
	while (plain.value[0] == '0' && plain.value[1])
		plain.value++;
	return add_filter(&plain);
}

#define AT(field) .offset = offsetof(struct request, field)
static const struct option_row options[] = {
#include "cmd/report_options.def"
	{ ROW_END },
};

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
				     .gcc_version = request->gcc_version,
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
		return folded_write(&view, out);
	if (request->format == FORMAT_HTML)
		return flame_graph_write(&view, out);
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
	CLEANUP(request_free)
	struct request request = { .output = "-", .limit = LIMIT_NOT_GIVEN };
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	AUTO_BUF struct buf report = { 0 };

	TRY(options_parse(&(struct command_line){ options, &request }, argc,
			  argv));
	if (request.help)
		return options_print_help(options);
	for (int i = optind; i < argc; i++)
		vec_push(&request.inputs, argv[i]);
	TRY(choose_format(&request));
	TRY(check_request(&request));
	vec_push(&request.debug_dirs, NULL);
	TRY(output_file_open(request.output, &output));
	if (output_file_is_terminal(output) && !suits_terminal(&request))
		return error_usage(
			"that format is binary: name a file with -o");
	if (request.limit == LIMIT_NOT_GIVEN)
		request.limit =
			output_file_is_terminal(output) ? TERMINAL_ROWS : 0;
	TRY(make_report(&request, &report));
	return output_file_write(output, &report);
}
