// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof report: reads, merges and filters profiles, and writes one result. */
#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/report_inputs.h"
#include "cmd/report_names.h"
#include "formats/format_writers.h"
#include "formats/profile_write.h"
#include "formats/pgo.h"
#include "profile/events.h"
#include "profile/merge.h"
#include "profile/prune.h"
#include "profile/unnamed_code.h"
#include "util/output_file.h"
#include "util/text.h"

#define TERMINAL_ROWS 30
#define UNEQUAL_LENGTHS 1.25
#define LIMIT_NOT_GIVEN UINT32_MAX

struct request {
	struct report_side shown, base;
	struct report_choice choice;
	struct report_names names;
	const char *output, *format_name, *title, *by, *function;
	enum format format; /* unless it is for a compiler */
	bool for_compiler;
	enum pgo_compiler compiler;
	enum totals_order order;
	uint32_t limit, gcc_version;
	bool normalize, no_kernel, help;
};

static void request_free(struct request *request)
{
	vec_free(&request->shown.inputs);
	vec_free(&request->base.inputs);
	filter_free(&request->choice.filter);
	report_names_free(&request->names);
}

static struct error *set_time(const struct assignment *to)
{
	if (!WITH_ANALYSIS)
		return error_not_built(to->blame, "ANALYSIS");
	return typed_time_parse(to->row->name, to->value, to->field);
}

static struct error *set_table(const struct assignment *to)
{
	if (!WITH_ANALYSIS)
		return error_not_built(to->blame, "ANALYSIS");
	return options_set_text(to);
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

	return filter_add(&request->choice.filter, to->row->variant, to->value);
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
	if (!err || !strcasecmp(name, "firefox"))
		return err;
	error_free(err);
	return error_usage(
		"unknown format '%s': choose text, html, folded, pprof, firefox, llvm or gcov",
		name);
}

/* A range for the base, with no files for it, is another part of the inputs. */
static struct error *choose_base(struct request *request)
{
	struct report_side *base = &request->base, *shown = &request->shown;

	if (!base->since.kind && !base->until.kind) {
		base->since = shown->since;
		base->until = shown->until;
	} else if (!base->inputs.count) {
		vec_for_each(input, &shown->inputs)
			if (!strcmp(*input, "-"))
				return error_usage(
					"standard input cannot be read for both sides: save it to a file");
		vec_append(&base->inputs, shown->inputs.items,
			   shown->inputs.count);
		if (!base->until.kind)
			base->until = shown->since;
	}
	return NULL;
}

static struct error *check_request(const struct request *request)
{
	bool is_table = !request->for_compiler &&
			request->format == FORMAT_TEXT;

	if (!request->shown.inputs.count)
		return error_usage(
			"no profile to read: see 'ehprof report --help'");
	if (request->base.inputs.count &&
	    (request->for_compiler || request->format == FORMAT_PPROF ||
	     request->format == FORMAT_FIREFOX))
		return error_usage("--diff works with text, html and folded");
	if (request->by && request->function)
		return error_usage("--by and --callers exclude each other");
	if ((request->by || request->function) && !is_table)
		return error_usage("%s writes a table, and needs --format text",
				   request->by ? "--by" : "--callers");
	if (request->gcc_version && request->compiler != PGO_GCC)
		return error_usage("--gcc needs --format gcov");
	if (request->for_compiler && !WITH_ANALYSIS)
		return error_not_built("profiles for compilers", "ANALYSIS");
	if (request->names.debug_dirs.count && !request->names.binary &&
	    !WITH_ANALYSIS)
		return error_not_built("--debug-dir without --binary",
				       "ANALYSIS");
	if (request->names.binary && request->for_compiler && !WITH_DWARF)
		return error_not_built("reading source lines", "DWARF");
	return NULL;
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
static struct error *load(struct request *request,
			  const struct report_side *side, struct profile **out)
{
	const struct report_choice *choice = &request->choice;
	struct report_names *names = &request->names;
	/* Filters go by names, but a compiler's mapping must keep its index. */
	bool filters_last = !request->for_compiler &&
			    (names->binary || names->debug_dirs.count);
	struct filtered_loss loss = { 0 };

	TRY(report_inputs_load(side, choice, filters_last ? NULL : &loss, out));
	TRY(report_names_add(names, *out, side == &request->base));
	if (filters_last && choice->filter.rules.count)
		TRY(report_inputs_filter(&choice->filter, &loss, out));
	if (request->no_kernel && !request->for_compiler) {
		prune_kernel(*out);
		TRY(report_inputs_filter(&(struct filter){ 0 }, &loss, out));
	}
	if (loss.lost > 0)
		error_report(error_new(
			"%.2f%% of all%s was lost, and some of that may have matched the filters",
			100 * loss.lost / loss.total,
			side == &request->base ? " the base" : ""));
	return choice->value ? keep_value(*out, choice->value) : NULL;
}

static struct error *write_for_compiler(const struct request *request,
					const struct profile *profile,
					struct buf *out)
{
	struct pgo_target target = { .compiler = request->compiler,
				     .gcc_version = request->gcc_version,
				     .built_by_gcc =
					     request->names.built_by_gcc };
	CLEANUP(pgo_free) struct pgo pgo;

	TRY(pgo_init(&pgo, profile, request->names.mapping, &target));
	if (request->compiler == PGO_LLVM)
		pgo_llvm_write(&pgo, out);
	else
		pgo_gcov_write(&pgo, out);
	return NULL;
}

static char *first_name(const struct report_side *side)
{
	char *name = profile_read_name(side->inputs.items[0]);

	while (strlen(name) > 1 && text_ends_with(name, "/"))
		name[strlen(name) - 1] = '\0';
	return name;
}

/* A file's folder is given only if it is what tells it from the @other side's. */
static void add_side_name(struct buf *out, const struct report_side *side,
			  const struct report_side *other)
{
	AUTO_FREE char *name = first_name(side);
	AUTO_FREE char *rival = first_name(other->inputs.count ? other : side);
	bool is_whole = strstr(name, "://") ||
			(strcmp(name, rival) != 0 &&
			 !strcmp(text_basename(name), text_basename(rival)));

	buf_add_text(out, is_whole ? name : text_basename(name));
	if (side->inputs.count > 1)
		buf_printf(out, " and %zu more", side->inputs.count - 1);
	if (side->since.kind)
		buf_printf(out, " since %s", side->since.text);
	if (side->until.kind)
		buf_printf(out, " until %s", side->until.text);
}

static char *title_of(const struct request *request)
{
	struct buf title = { 0 };

	if (request->title)
		return xstrdup(request->title);
	add_side_name(&title, &request->shown, &request->base);
	if (request->base.inputs.count) {
		buf_add_text(&title, " against ");
		add_side_name(&title, &request->base, &request->shown);
	}
	return buf_take(&title);
}

static struct view compare(const struct request *request, struct profile *both)
{
	struct view view = { both, 1, .compared = true, .base_scale = 1 };
	int64_t base = profile_total(both, 0), after = profile_total(both, 1);
	AUTO_FREE char *warning = unnamed_code_reconcile(both);

	if (request->normalize && base > 0 && after > 0)
		view.base_scale = (double)after / (double)base;
	if (warning) {
		view.caveat = "some unnamed code cannot be matched";
		error_report(error_new("%s", warning));
	}
	return view;
}

/* Everything seems to grow in the longer of two runs. */
static void warn_of_lengths(const struct profile *base,
			    const struct profile *profile)
{
	double ratio = (double)base->duration_ns /
		       (double)MAX(profile->duration_ns, 1);

	if (base->duration_ns > 0 && profile->duration_ns > 0 &&
	    (ratio > UNEQUAL_LENGTHS || ratio < 1 / UNEQUAL_LENGTHS))
		error_report(error_new(
			"the base covers %.3g times as long: --normalize compares shares, not amounts",
			ratio));
}

static struct error *write_view(const struct request *request,
				const struct view *view, struct buf *out)
{
	if (request->choice.filter.rules.count && !view->profile->samples.count)
		return error_new("no sample matches the filters");
	if (WITH_ANALYSIS && request->by)
		return group_report_write(view, request->by, request->order,
					  request->limit, out);
	if (WITH_ANALYSIS && request->function)
		return call_report_write(view, request->function,
					 request->limit, out);
	switch (request->format) {
	case FORMAT_PPROF:
		return pprof_write(view->profile, out);
	case FORMAT_FOLDED:
		return folded_write(view, out);
	case FORMAT_HTML:
		return flame_graph_write(view, out);
	case FORMAT_FIREFOX:
		return WITH_ANALYSIS ? firefox_write(view, out) : NULL;
	case FORMAT_TEXT:
		text_report_write(view, request->order, request->limit, out);
		break;
	}
	return NULL;
}

static struct error *make_report(struct request *request, struct buf *out)
{
	AUTO_PROFILE struct profile *profile = NULL, *base = NULL, *both = NULL;
	AUTO_FREE char *title = title_of(request);
	struct view view;

	TRY(report_names_start(&request->names));
	TRY(load(request, &request->shown, &profile));
	if (request->base.inputs.count) {
		TRY(error_context(load(request, &request->base, &base),
				  "the base"));
		TRY(profile_share_types(profile, base));
	}
	report_names_print(&request->names);
	if (WITH_ANALYSIS && request->for_compiler)
		return write_for_compiler(request, profile, out);
	view = view_of(profile);
	if (request->format == FORMAT_FOLDED)
		view.value = folded_value(profile);
	if (base) {
		if (!request->normalize)
			warn_of_lengths(base, profile);
		both = profile_compare(base, profile, view.value);
		view = compare(request, both);
	} else if (profile->nr_types == 2 &&
		   profile_find_type(profile, TYPE_BASE) == 0 &&
		   request->format != FORMAT_PPROF) {
		view = compare(request, profile);
	} else if (request->normalize) {
		return error_usage("--normalize needs --diff");
	}
	view.title = title;
	return write_view(request, &view, out);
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
		vec_push(&request.shown.inputs, argv[i]);
	TRY(choose_base(&request));
	TRY(choose_format(&request));
	TRY(check_request(&request));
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
