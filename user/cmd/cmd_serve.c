// SPDX-License-Identifier: GPL-2.0-or-later
/* `ehprof serve`: reads the command line, and runs the service. */
#include <stdio.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "service/config/config_keys.h"
#include "service/service.h"

struct request {
	struct config_source source;
	bool has_destination, only_checks, help;
};

/* Keys are only listed here, since each reload applies them again. */
static struct error *take_flag(const struct assignment *to)
{
	struct request *request = to->target;
	const char *name = to->row->name;

	if (to->row->set)
		vec_push(&request->source.flags, { name, to->value ?: "true" });
	if (!strcmp(name, "config"))
		request->source.file = to->value;
	request->has_destination |= to->row->is_destination;
	request->only_checks |= !strcmp(name, "check-config");
	request->help |= !strcmp(name, "help");
	return NULL;
}

static void request_free(struct request *request)
{
	vec_free(&request->source.flags);
}

struct error *cmd_serve(int argc, char **argv, int *status)
{
	CLEANUP(request_free) struct request request = { 0 };
	CLEANUP(config_put_at) struct config *config = NULL;
	const struct command_line line = { config_keys, &request, take_flag };

	TRY(options_parse(&line, argc, argv));
	if (request.help)
		return options_print_help(config_keys);
	if (optind < argc)
		return error_usage(
			"serve takes only flags, such as --pyroscope URL or --config FILE");
	if (!request.source.file && !request.has_destination &&
	    !access(CONFIG_DEFAULT_FILE, F_OK))
		request.source.file = CONFIG_DEFAULT_FILE;
	TRY(config_load(&request.source, &config));
	if (!request.only_checks)
		return service_run(&request.source, config);
	puts("the settings are good");
	return NULL;
}
