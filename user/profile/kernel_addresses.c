// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the kernel's run-time addresses out of profiles that are read. */
#include "profile/kernel_addresses.h"

#include "util/text.h"

#define MAX_ADDRESS_NAME 64
/* Its place hardly varies, so a distance from the kernel would give that away. */
#define X86_64_MODULE_AREA 0xffffffffc0000000ULL

static uint64_t offset_in(const struct profile *profile,
			  const struct profile_mapping *mapping,
			  uint64_t address)
{
	uint64_t offset = address - mapping->start;

	if (offset < KERNEL_OFFSET_LIMIT &&
	    (address >= X86_64_MODULE_AREA) ==
		    (mapping->start >= X86_64_MODULE_AREA))
		return offset;
	/* At 0 it would be taken for the first function of the mapping's file. */
	return mapping->build_id ? KERNEL_OFFSET_LIMIT - 1 : 0;
}

/* The hashes go stale, which can cost a second equal entry and nothing more. */
void profile_hide_kernel_addresses(struct profile *profile)
{
	vec_for_each(location, &profile->locations) {
		if (location->kind == FRAME_KERNEL)
			location->address = offset_in(
				profile,
				&profile->mappings.items[location->mapping],
				location->address);
	}
	vec_for_each(mapping, &profile->mappings) {
		const char *file = profile_string(profile, mapping->file);

		if (profile_mapping_kind(file) != FRAME_KERNEL)
			continue;
		mapping->limit = MIN(mapping->limit - mapping->start,
				     KERNEL_OFFSET_LIMIT);
		mapping->start = 0;
		if (mapping->file_offset >= KERNEL_OFFSET_LIMIT)
			mapping->file_offset = 0;
	}
}

static bool names_an_address(const char *name)
{
	const char *number = strrchr(name, '+');
	uint64_t address;
	char *end;

	if (number && text_starts_with(name, MAPPING_KERNEL_PREFIX))
		number++;
	else if (text_starts_with(name, "0xffff") && strlen(name) == 18)
		number = name; /* as the kernel and perf print one */
	else
		return false;
	address = strtoull(number, &end, 16);
	return !*end && address >= KERNEL_OFFSET_LIMIT;
}

uint32_t profile_intern_name(struct profile *profile, const char *name,
			     size_t size)
{
	char text[MAX_ADDRESS_NAME] = "";

	if (size && size < sizeof(text) && (*name == '[' || *name == '0'))
		memcpy(text, name, size);
	if (*text && names_an_address(text))
		return profile_intern(profile, KERNEL_OTHER_FILE "+0x0");
	return profile_intern_bytes(profile, name, size);
}
