// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes its input as a settings file, a token file and /proc/PID/cgroup. */
#include <sys/mman.h>
#include <unistd.h>

#include "net/listen_address.h"
#include "service/config/config.h"
#include "service/config/config_file.h"
#include "service/config/config_keys.h"
#include "service/labels/process_labels.h"
#include "util/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The real one would look a host's name up. */
struct error *listen_address_parse(const char *text,
				   struct socket_address *address)
{
	address->loopback = true;
	return NULL;
}

/* The settings may name any file, so only the input itself is ever read. */
static struct error *note_file(void *context, const char *name,
			       const char *value)
{
	const struct option_row *key;

	TRY(config_keys_find(name, &key));
	if (strstr(key->name, "-file"))
		*(bool *)context = true;
	return NULL;
}

static void label_with(const struct config *config, char *text)
{
	struct process process = { 1, .comm = "app", .executable = text,
				   .cgroups = "" };
	struct sample_label labels[MAX_PROCESS_LABELS];
	struct labeller labeller = { .hides_thread_keys = true };

	process_labels_prepare(&labeller, &config->labels);
	if (process_labels_get(&labeller, &process, labels) >
	    MAX_PROCESS_LABELS)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("settings", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	CLEANUP(config_put_at) struct config *config = NULL;
	struct config_source source = { path };
	AUTO_FREE char *secret = NULL;
	struct cgroup cgroup;
	bool has_file = false;

	if (!file_write_all(fd, data, size))
		abort();
	cgroup_parse(text, &cgroup);
	error_free(config_file_read_secret(path, &secret));
	error_free(config_file_read(path, note_file, &has_file));
	if (!has_file)
		error_free(config_load(&source, &config));
	if (config)
		label_with(config, text);
	return 0;
}
