// SPDX-License-Identifier: GPL-2.0-or-later
/* `ehprof serve`: reads the command line, and runs the service. */
#include <stdio.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "service/config/config_keys.h"
#include "service/service.h"
#include "util/options.h"

enum {
	FLAG_CONFIG = 0x100,
	FLAG_CHECK,
	FLAG_FIRST_KEY
};

static const char help[] =
	"Usage: ehprof serve [OPTION]...\n"
	"Profile the whole machine without a break, and send the profiles on.\n"
	"\nDestinations, of which one is needed:\n"
	"  --pyroscope URL           push to Pyroscope\n"
	"  --pyroscope-route ROUTE   push (the default), or ingest for older servers\n"
	"  --otlp URL                push to an OpenTelemetry Collector, by OTLP/HTTP\n"
	"  --output-dir DIR          keep pprof files\n"
	"  --output-size SIZE        the cap on those files (64M)\n"
	"  --listen [HOST:]PORT      serve pprof, an index page, /metrics and /healthz;\n"
	"                            a bare port means loopback\n"
	"  --listen-token-file FILE  the token that guards it; needed beyond loopback\n"
	"  --listen-user USER        with no token, who may see profiles besides root\n"
	"                            and the user of sudo; may be repeated\n"
	"\nAccess to a server. Each also exists with --otlp- in front:\n"
	"  --pyroscope-user NAME           the user for basic auth\n"
	"  --pyroscope-password-file FILE  that user's password\n"
	"  --pyroscope-token-file FILE     a bearer token\n"
	"  --pyroscope-tenant ID           sent as X-Scope-OrgID\n"
	"  --pyroscope-header 'K: V'       another header; may be repeated\n"
	"  --pyroscope-ca-file FILE        trust only these authorities\n"
	"  --pyroscope-cert-file FILE      a client certificate\n"
	"  --pyroscope-key-file FILE       its key\n"
	"  --pyroscope-proxy URL           in place of $http_proxy and $https_proxy\n"
	"\nSampling:\n"
	"  -e, --event EVENT         cpu-clock (the default), off-cpu, page-faults or a\n"
	"                            hardware event; may be repeated\n"
	"  -F, --frequency HZ        samples a second on each CPU (19)\n"
	"  --interval SECONDS        the time that each profile covers (15)\n"
	"  --duty-cycle PERCENT      sample only this much of each interval (100)\n"
	"  --cpus LIST               sample only these CPUs, such as 0-3,6\n"
	"  --kernel-memory SIZE      the cap on the module's memory, for each event\n"
	"  --max-overhead PERCENT    of each CPU, past which the rate backs off\n"
	"  --no-symbols              keep addresses only, for 'ehprof symbolize'\n"
	"  --no-derive               derive no unwind rules from machine code\n"
	"  --dwarf                   add files, lines and inlined frames\n"
	"  --dwarf-memory SIZE       the cap on debug data for that (64M)\n"
	"  --debug-dir DIR           more debug files; may be repeated\n"
	"\nLabels and rules:\n"
	"  --label K=V               add a label to every profile; may be repeated\n"
	"  --process-labels LIST     the FIELDs that become labels\n"
	"                            (executable,container_id,systemd_unit,cgroup)\n"
	"  --include FIELD:GLOB      keep only processes that match; may be repeated\n"
	"  --exclude FIELD:GLOB      leave out those that match; may be repeated\n"
	"  --rename FIELD:GLOB=NAME  set their service_name; may be repeated\n"
	"  A FIELD is service_name, executable, container_id, systemd_unit, cgroup,\n"
	"  process or pid.\n"
	"\nDelivery:\n"
	"  --spool DIR               where profiles wait (" CONFIG_DEFAULT_SPOOL
	"), or 'memory'\n"
	"  --spool-size SIZE         the cap for each server (64M, or 2M in memory)\n"
	"  --timeout SECONDS         for each request (30)\n"
	"  --max-push-size SIZE      split a profile that is larger than this (1M)\n"
	"  --max-depth FRAMES        cut deeper stacks at the root end (1000)\n"
	"  --late-profiles ACTION    for those too old for the server: keep them as files\n"
	"                            in the spool (the default), restamp or drop\n"
	"\nSettings:\n"
	"  --config FILE             read lines of 'flag = value', which flags override.\n"
	"                            With no destination given, " CONFIG_DEFAULT_FILE
	"\n"
	"  --check-config            check the settings, and exit\n"
	"  -h, --help                show this text\n"
	"\nSIGHUP reloads the settings. SIGTERM sends what is left, and exits.\n"
	"\nExamples:\n"
	"  sudo ehprof serve --pyroscope http://localhost:4040 --label region=eu\n"
	"  sudo ehprof serve --listen 6060 -e cpu-clock -e off-cpu\n"
	"  sudo ehprof serve --output-dir /data/profiles --output-size 16M\n";

static int flag_value(const struct key *key)
{
	return key->letter ?: FLAG_FIRST_KEY + (int)(key - keys);
}

static struct option *list_options(void)
{
	VEC(struct option) options = { 0 };

	vec_push(&options, { "config", required_argument, NULL, FLAG_CONFIG });
	vec_push(&options, { "check-config", no_argument, NULL, FLAG_CHECK });
	vec_push(&options, { "help", no_argument, NULL, 'h' });
	for (const struct key *key = keys; key->name; key++)
		vec_push(&options,
			 { key->name,
			   key->is_switch ? no_argument : required_argument,
			   NULL, flag_value(key) });
	vec_push(&options, { NULL });
	return options.items;
}

static struct error *read_flags(int argc, char **argv,
				struct config_source *source, int *action)
{
	AUTO_FREE struct option *options = list_options();

	for (int flag = 0; flag != -1;) {
		TRY(options_next(argc, argv, options, 0, &flag));
		if (flag == FLAG_CONFIG)
			source->file = optarg;
		if (flag == FLAG_CHECK || flag == 'h')
			*action = flag;
		if (flag == 'h')
			return NULL;
		for (const struct key *key = keys; key->name; key++)
			if (flag == flag_value(key))
				vec_push(&source->flags,
					 { key->name,
					   key->is_switch ? "true" : optarg });
	}
	if (optind < argc)
		return error_usage(
			"serve takes only flags, such as --pyroscope URL or --config FILE");
	return NULL;
}

static bool names_destination(const struct config_source *source)
{
	vec_for_each(flag, &source->flags)
		if (!strcmp(flag->key, "pyroscope") ||
		    !strcmp(flag->key, "otlp") ||
		    !strcmp(flag->key, "output-dir") ||
		    !strcmp(flag->key, "listen"))
			return true;
	return false;
}

static void source_free(struct config_source *source)
{
	vec_free(&source->flags);
}

struct error *cmd_serve(int argc, char **argv, int *status)
{
	CLEANUP(source_free) struct config_source source = { 0 };
	CLEANUP(config_put_at) struct config *config = NULL;
	int action = 0;

	TRY(read_flags(argc, argv, &source, &action));
	if (action == 'h') {
		fputs(help, stdout);
		return NULL;
	}
	if (!source.file && !names_destination(&source) &&
	    !access(CONFIG_DEFAULT_FILE, F_OK))
		source.file = CONFIG_DEFAULT_FILE;
	TRY(config_load(&source, &config));
	if (action != FLAG_CHECK)
		return service_run(&source, config);
	puts("the settings are good");
	return NULL;
}
