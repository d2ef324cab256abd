// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * glibc puts a small block wherever there is a hole. Over hours, names that last would
 * come to lie on every page that a profile has once used, and none could be given back.
 */
#include "recorder/name_packing.h"

static size_t frame_bytes(const struct symbolized_address *address)
{
	return address->nr_frames * sizeof(*address->frames);
}

/* Whatever follows the frames is aligned as an address is. */
static size_t record_bytes(const struct symbolized_address *address)
{
	return sizeof(*address) + ((frame_bytes(address) + 7) & ~(size_t)7);
}

/* Notes in @moved where each string went, by the address that it had. */
static void move_strings(struct dso *dso, char *out, struct map *moved)
{
	map_reserve(moved, dso->strings.count);
	map_for_each(slot, &dso->strings) {
		char *text = slot->pointer;

		map_put(moved, (uintptr_t)text, out);
		slot->pointer = out;
		out = stpcpy(out, text) + 1;
		dso_free_unless_packed(dso, text);
	}
}

static void follow(const struct map *moved, const char **text)
{
	*text = map_get(moved, (uintptr_t)*text);
}

static void move_addresses(struct dso *dso, char *out, const struct map *moved)
{
	map_for_each(slot, &dso->addresses) {
		struct symbolized_address *old = slot->pointer;
		struct symbolized_address *address =
			memcpy(out, old, sizeof(*old));

		if (old->nr_frames)
			address->frames = memcpy(address + 1, old->frames,
						 frame_bytes(old));
		for (uint32_t i = 0; i < address->nr_frames; i++) {
			follow(moved, &address->frames[i].name);
			follow(moved, &address->frames[i].system_name);
			follow(moved, &address->frames[i].file);
		}
		slot->pointer = address;
		out += record_bytes(address);
		dso_free_address(dso, old);
	}
}

void name_packing_run(struct dso *dso)
{
	size_t address_bytes = 0, string_bytes = 0;
	AUTO_MAP struct map moved = { 0 };
	char *block;

	map_for_each(slot, &dso->addresses)
		address_bytes += record_bytes(slot->pointer);
	map_for_each(slot, &dso->strings)
		string_bytes += strlen(slot->pointer) + 1;
	block = xmalloc(address_bytes + string_bytes);
	move_strings(dso, block + address_bytes, &moved);
	move_addresses(dso, block, &moved);
	vec_for_each(span, &dso->spans) {
		follow(&moved, &span->name);
		follow(&moved, &span->system_name);
	}
	free(dso->packed);
	dso->packed = block;
	dso->packed_size = address_bytes + string_bytes;
}
