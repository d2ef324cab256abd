// SPDX-License-Identifier: GPL-2.0-or-later
/* One profile as a spool holds it. */
#include "service/spool/spool_entry.h"

#include <endian.h>
#include <zlib.h>

#include "formats/format_writers.h"
#include "formats/profile_read.h"
#include "util/file.h"

#define MAGIC "EHSP"

/* Little-endian. */
struct header {
	char magic[4];
	uint32_t version;
	uint32_t checksum; /* of the rest of the header, then of the pprof */
	uint32_t nr_samples;
	uint64_t time_ns, uptime_ns;
	uint64_t pprof_size;
	char boot_id[36];
	char event[20];
};

_Static_assert(sizeof(struct header) == SPOOL_ENTRY_HEADER_BYTES,
	       "stored format");

/* Leaves zeros if it is unknown. */
static void read_boot_id(struct header *header)
{
	AUTO_BUF struct buf text = { 0 };

	error_free(file_read("/proc/sys/kernel/random/boot_id", 64, &text));
	memcpy(header->boot_id, buf_text(&text),
	       MIN(text.size, sizeof(header->boot_id)));
}

static uint32_t checksum(const struct header *header, const char *pprof,
			 size_t size)
{
	size_t start = offsetof(struct header, nr_samples);
	uLong sum = crc32(0, (const Bytef *)header + start,
			  (uInt)(sizeof(*header) - start));

	return (uint32_t)crc32(sum, (const Bytef *)pprof, (uInt)size);
}

static size_t bitmap_size(uint32_t nr_samples)
{
	return nr_samples / 8 + (nr_samples % 8 != 0);
}

static void seal(struct header *header, const char *pprof, size_t size)
{
	header->pprof_size = htole64(size);
	header->checksum = htole32(checksum(header, pprof, size));
}

static void begin(struct header *header, const struct profile *profile,
		  struct buf *out)
{
	uint32_t nr_samples = (uint32_t)profile->samples.count;
	size_t acked_size = bitmap_size(nr_samples);

	header->nr_samples = htole32(nr_samples);
	seal(header, "", 0);
	buf_add(out, header, sizeof(*header));
	memset(buf_reserve(out, acked_size), 0, acked_size);
	buf_commit(out, acked_size);
}

void spool_entry_begin(const struct profile *profile, const char *event,
		       uint64_t uptime_ns, struct buf *out)
{
	struct header header = { .version = htole32(SPOOL_ENTRY_VERSION) };

	memcpy(header.magic, MAGIC, sizeof(header.magic));
	header.time_ns = htole64((uint64_t)profile->time_ns);
	header.uptime_ns = htole64(uptime_ns);
	read_boot_id(&header);
	memcpy(header.event, event, strnlen(event, sizeof(header.event)));
	begin(&header, profile, out);
}

void spool_entry_begin_again(const struct spool_entry *entry,
			     const struct profile *profile, struct buf *out)
{
	struct header header;

	memcpy(&header, entry->bytes.data, sizeof(header));
	begin(&header, profile, out);
}

struct error *spool_entry_finish(const struct profile *profile,
				 struct buf *bytes)
{
	size_t start = bytes->size;
	struct header header;

	TRY(pprof_write(profile, bytes));
	memcpy(&header, bytes->data, sizeof(header));
	seal(&header, bytes->data + start, bytes->size - start);
	memcpy(bytes->data, &header, sizeof(header));
	return NULL;
}

struct error *spool_entry_parse(struct spool_entry *entry)
{
	size_t size = entry->bytes.size;
	struct header header, now = { 0 };

	if (size < sizeof(header))
		return error_new("it is cut short");
	memcpy(&header, entry->bytes.data, sizeof(header));
	size -= sizeof(header);
	if (memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 ||
	    le32toh(header.version) != SPOOL_ENTRY_VERSION)
		return error_new("it is not a spool file of version %d",
				 SPOOL_ENTRY_VERSION);
	entry->nr_samples = le32toh(header.nr_samples);
	entry->acked_size = bitmap_size(entry->nr_samples);
	if (entry->acked_size > size ||
	    size - entry->acked_size != le64toh(header.pprof_size))
		return error_new("its size is wrong");
	entry->acked = (uint8_t *)entry->bytes.data + sizeof(header);
	entry->pprof = (char *)entry->acked + entry->acked_size;
	entry->pprof_size = size - entry->acked_size;
	if (checksum(&header, entry->pprof, entry->pprof_size) !=
	    le32toh(header.checksum))
		return error_new("its checksum is wrong");

	/* Leaves room to add and subtract times. */
	entry->time_ns = (int64_t)(le64toh(header.time_ns) & INT64_MAX / 2);
	entry->uptime_ns = le64toh(header.uptime_ns) & INT64_MAX / 4;
	read_boot_id(&now);
	entry->this_boot = *now.boot_id && !memcmp(header.boot_id, now.boot_id,
						   sizeof(now.boot_id));
	memcpy(entry->event, header.event, sizeof(header.event));
	entry->event[sizeof(header.event)] = '\0';
	return NULL;
}

struct error *spool_entry_profile(const struct spool_entry *entry,
				  struct profile **out)
{
	AUTO_PROFILE struct profile *profile = NULL;

	if (entry->profile) {
		*out = profile_get(entry->profile);
		return NULL;
	}
	TRY(profile_read_bytes(entry->pprof, entry->pprof_size, &profile));
	if (profile->samples.count != entry->nr_samples || !profile->nr_types ||
	    profile->duration_ns < 0 || profile->duration_ns > INT64_MAX / 4)
		return error_new("its header does not match its profile");
	*out = TAKE(profile);
	return NULL;
}

struct error *spool_entry_pprof(const struct spool_entry *entry,
				struct buf *out)
{
	if (entry->profile)
		return pprof_write(entry->profile, out);
	buf_add(out, entry->pprof, entry->pprof_size);
	return NULL;
}

void spool_entry_free(struct spool_entry *entry)
{
	buf_free(&entry->bytes);
	profile_free(TAKE(entry->profile));
}
