// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof snapshot: saves the running service's history. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "formats/profile_read.h"
#include "formats/profile_write.h"
#include "service/snapshot_socket.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/output_file.h"

struct request {
	const char *output, *format, *event, *socket;
	uint64_t last_ns;
	bool help;
};

#define AT(field) .offset = offsetof(struct request, field)
static const struct option_row options[] = {
#include "cmd/snapshot_options.def"
	{ ROW_END },
};

/* A pprof is saved as it came, which on a board takes a tenth of the memory. */
static struct error *convert(enum format format, struct buf *content)
{
	AUTO_PROFILE struct profile *profile = NULL;

	if (format == FORMAT_PPROF)
		return NULL;
	TRY(profile_read_bytes(content->data, content->size, &profile));
	buf_truncate(content, 0);
	return profile_write(format, profile, content);
}

static void print_summary(const struct request *request,
			  const struct history_extract *extract)
{
	uint64_t duration_ns = (uint64_t)extract->duration_ns;

	fprintf(stderr, "ehprof: %" PRIu64 " samples in the %.1f s from %s\n",
		extract->nr_samples, (double)duration_ns / NS_PER_SECOND,
		LOG_TIME(extract->time_ns));
	if (request->last_ns > duration_ns + NS_PER_SECOND)
		fputs("ehprof: the service's history goes no further back\n",
		      stderr);
	if (extract->is_thinned)
		fputs("ehprof: older parts are as if sampled at a lower rate, to fit the service's history-size\n",
		      stderr);
}

static struct error *run(const struct request *request)
{
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	CLEANUP(history_extract_free) struct history_extract extract = { 0 };
	enum format format =
		profile_format_from_path(request->output, FORMAT_PPROF);
	const struct event_type *event;

	if (request->format)
		TRY(profile_format_parse(request->format, &format));
	if (request->event)
		TRY(event_type_find(request->event, &event));
	TRY(output_file_open(request->output, &output));
	if (format == FORMAT_PPROF && output_file_is_terminal(output))
		return error_usage(
			"pprof is not for a terminal: name a file, or add --format text");
	TRY(snapshot_socket_ask(request->socket, request->event,
				request->last_ns, &extract));
	TRY(convert(format, &extract.pprof));
	TRY(output_file_write(output, &extract.pprof));
	print_summary(request, &extract);
	return NULL;
}

struct error *cmd_snapshot(int argc, char **argv, int *status)
{
	struct request request = { .socket = CONFIG_DEFAULT_SOCKET };

	TRY(options_parse(&(struct command_line){ options, &request }, argc,
			  argv));
	if (request.help)
		return options_print_help(options);
	if (optind < argc || !request.output)
		return error_usage(
			"name the file to save with -o, as in 'ehprof snapshot -o past.pb.gz'");
	return run(&request);
}
