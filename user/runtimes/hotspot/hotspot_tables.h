/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layout of a JVM's structures, from the tables that it exports for debuggers. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_TABLES_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_TABLES_H

#include "elf/byte_order.h"
#include "runtimes/walker_ops.h"

enum hotspot_field {
#define NEEDED(id, type, field) VM_##id,
#define OPTIONAL NEEDED
#define ALSO(id, type, field)
#include "runtimes/hotspot/hotspot_fields.def"
#undef NEEDED
#undef OPTIONAL
#undef ALSO
	NR_VM_FIELDS
};

struct hotspot_tables {
	unsigned int version; /* of the JDK */
	struct {
		uint64_t value;
		uint8_t size; /* of a number or a pointer in the field */
		bool is_known;
	} fields[NR_VM_FIELDS];
};

/* The start of a structure, as it was read. */
struct hotspot_object {
	uint64_t address;
	size_t size;
	uint8_t bytes[512];
};

/* Finds the tables' symbols, for a struct walker_ops. */
bool hotspot_tables_detect(struct elf_file *elf, struct walker_dso *out,
			   const char **hint);
/* On false, @hint is set if this is a JVM that cannot be read. */
bool hotspot_tables_read(const struct walker_dso *dso, uint64_t anchor_address,
			 const struct remote_memory *memory,
			 struct hotspot_tables *out, const char **hint);

static inline uint64_t hotspot_offset(const struct hotspot_tables *tables,
				      enum hotspot_field field)
{
	return tables->fields[field].value;
}

/* A field of the structure at @base, or a static one if that is 0. It is 0 if unreadable. */
static inline uint64_t hotspot_load(const struct hotspot_tables *tables,
				    const struct remote_memory *memory,
				    uint64_t base, enum hotspot_field field)
{
	return tables->fields[field].is_known ?
		       remote_memory_value(memory,
					   base + tables->fields[field].value,
					   tables->fields[field].size) :
		       0;
}

static inline bool hotspot_object_read(struct hotspot_object *object,
				       const struct remote_memory *memory,
				       uint64_t address, uint64_t size)
{
	object->address = address;
	object->size = (size_t)MIN(size, sizeof(object->bytes));
	return address &&
	       remote_memory_read(memory, address, object->bytes, object->size);
}

/* It is 0 if the field is unknown or lies beyond what was read. */
static inline uint64_t hotspot_get(const struct hotspot_tables *tables,
				   const struct hotspot_object *object,
				   enum hotspot_field field)
{
	uint64_t offset = tables->fields[field].value;
	size_t size = tables->fields[field].size;

	return tables->fields[field].is_known && offset <= object->size &&
			       size <= object->size - offset ?
		       load_number(object->bytes + offset, size, false) :
		       0;
}

/* Reads a string of less than @size bytes, and cuts a longer one short. */
bool hotspot_read_text(const struct remote_memory *memory, uint64_t address,
		       char *out, size_t size);

#endif
