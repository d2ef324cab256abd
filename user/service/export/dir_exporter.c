// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps profiles as a folder of pprof files under a size limit. */
#include "service/export/dir_exporter.h"

#include "service/spool/file_queue.h"

struct folder {
	struct exporter exporter;
	const char *path;
	struct file_queue queue;
};

static bool dir_is_set(const struct config *config)
{
	return config->output_dir;
}

static struct error *dir_open(const struct config *config,
			      struct exporter **out)
{
	struct folder self = { .path = config->output_dir };

	TRY(file_queue_open(self.path, PPROF_SUFFIX, &self.queue));
	self.exporter.needs_privilege = self.queue.foreign;
	*out = xmemdup(&self, sizeof(self));
	return NULL;
}

static struct error *dir_send(struct exporter *exporter,
			      struct attempt *attempt)
{
	struct folder *self = (struct folder *)exporter;
	const struct spool_entry *entry = attempt->entry;
	AUTO_BUF struct buf pprof = { 0 };
	struct error *err = spool_entry_pprof(entry, &pprof);

	if (!err)
		err = file_queue_store_pprof(&self->queue, self->path, &pprof,
					     entry->time_ns, entry->event,
					     attempt->config->output_size);
	attempt->pushes = 1;
	attempt->failed_pushes = !!err;
	attempt->bytes = err ? 0 : pprof.size;
	attempt->progress = !err;
	return err;
}

static void dir_close(struct exporter *exporter)
{
	file_queue_close(&((struct folder *)exporter)->queue);
	free(exporter);
}

const struct exporter_ops dir_exporter = {
	.name = "output-dir",
	.is_local = true,
	.is_set = dir_is_set,
	.open = dir_open,
	.send = dir_send,
	.close = dir_close,
};
