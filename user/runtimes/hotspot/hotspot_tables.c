// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The tables give where each field is, but not what it means. That changes from one
 * release to the next, so only those that have been run are accepted.
 */
#include "runtimes/hotspot/hotspot_tables.h"

#include "elf/elf_hash.h"
#include "util/text.h"

#define MAX_ROWS 8192
#define NAME_BYTES 64
#define PAGE_BYTES 4096
#define UNKNOWN_HINT \
	"this JVM's methods cannot be read: ehprof knows HotSpot of JDK 8, 11, 17, 21 and 25 on x86-64 and arm64"

enum symbol {
	ANCHOR,
	STRUCTS,
	STRUCT_STRIDE,
	STRUCT_TYPE,
	STRUCT_FIELD,
	STRUCT_FIELD_TYPE,
	STRUCT_IS_STATIC,
	STRUCT_OFFSET,
	STRUCT_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	NR_SYMBOLS
};

static const char *const symbol_names[NR_SYMBOLS] = {
	[ANCHOR] = "JNI_CreateJavaVM",
	[STRUCTS] = "gHotSpotVMStructs",
	[STRUCT_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[STRUCT_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
	[STRUCT_FIELD] = "gHotSpotVMStructEntryFieldNameOffset",
	[STRUCT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[STRUCT_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[STRUCT_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[STRUCT_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

static const struct wanted {
	enum hotspot_field id;
	const char *type, *field;
	bool is_needed;
} wanted[] = {
#define NEEDED(id, type, field) { VM_##id, type, field, true },
#define OPTIONAL(id, type, field) { VM_##id, type, field, false },
#define ALSO OPTIONAL
#include "runtimes/hotspot/hotspot_fields.def"
};

struct table_reader {
	const struct remote_memory *memory;
	struct hotspot_tables *out;
	uint64_t values[NR_SYMBOLS]; /* of the exported variables */
	struct hotspot_object row;
	/* Rows of one type come together. */
	uint64_t type_address;
	char type[NAME_BYTES];
	bool type_is_wanted;
};

bool hotspot_tables_detect(struct elf_file *elf, struct walker_dso *out,
			   const char **hint)
{
	uint64_t addresses[NR_SYMBOLS];
	struct exported found;

	if (!elf_hash_find(elf, symbol_names[STRUCTS], NULL))
		return false;
	for (size_t i = 0; i < NR_SYMBOLS; i++) {
		if (!elf_hash_find(elf, symbol_names[i], &found) ||
		    (out->isa != EHPROF_ISA_X86_64 &&
		     out->isa != EHPROF_ISA_ARM64)) {
			*hint = UNKNOWN_HINT;
			return false;
		}
		addresses[i] = found.address;
	}
	memcpy(out->data, addresses, sizeof(addresses));
	return elf_file_offset_of(elf, addresses[ANCHOR], &out->anchor);
}

bool hotspot_read_text(const struct remote_memory *memory, uint64_t address,
		       char *out, size_t size)
{
	size_t first = MIN(size, PAGE_BYTES - address % PAGE_BYTES);

	/* The next page need not be mapped. */
	if (!remote_memory_read(memory, address, out, first) ||
	    (first < size && !memchr(out, '\0', first) &&
	     !remote_memory_read(memory, address + first, out + first,
				 size - first)))
		return false;
	out[size - 1] = '\0';
	return true;
}

static uint64_t cell(const struct table_reader *self, enum symbol column,
		     size_t size)
{
	uint64_t offset = self->values[column];

	return offset < self->row.size && size <= self->row.size - offset ?
		       load_number(self->row.bytes + offset, size, false) :
		       0;
}

/* Returns false after the last row, or if it cannot be read. */
static bool read_row(struct table_reader *self, enum symbol table,
		     enum symbol stride, enum symbol type, size_t index)
{
	uint64_t address;

	if (index == MAX_ROWS ||
	    !hotspot_object_read(&self->row, self->memory,
				 self->values[table] +
					 index * self->values[stride],
				 self->values[stride]))
		return false;
	address = cell(self, type, 8);
	if (!address || address == self->type_address)
		return address;
	self->type_address = address;
	self->type_is_wanted = false;
	if (!hotspot_read_text(self->memory, address, self->type, NAME_BYTES))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		self->type_is_wanted |= !strcmp(wanted[i].type, self->type);
	return true;
}

static const struct wanted *find_wanted(const char *type, const char *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!strcmp(wanted[i].field, field) &&
		    !strcmp(wanted[i].type, type))
			return &wanted[i];
	return NULL;
}

/* A field that is a structure or an array is never loaded, so its size is of no account. */
static uint8_t size_of_type(const char *type)
{
	if (strchr(type, '*') || !strcmp(type, "address"))
		return 8;
	if (!strcmp(type, "bool"))
		return 1;
	if (!strcmp(type, "u2") || strstr(type, "short") ||
	    strstr(type, "int16_t"))
		return 2;
	return 4;
}

static void keep(struct table_reader *self, const struct wanted *row,
		 uint64_t value, uint8_t size)
{
	self->out->fields[row->id].value = value;
	self->out->fields[row->id].size = size;
	self->out->fields[row->id].is_known = true;
}

static void take_field(struct table_reader *self)
{
	char name[NAME_BYTES], type[NAME_BYTES];
	const struct wanted *row;

	if (!hotspot_read_text(self->memory, cell(self, STRUCT_FIELD, 8), name,
			       sizeof(name)))
		return;
	row = find_wanted(self->type, name);
	if (!row)
		return;
	if (!hotspot_read_text(self->memory, cell(self, STRUCT_FIELD_TYPE, 8),
			       type, sizeof(type)))
		*type = '\0';
	keep(self, row,
	     cell(self,
		  cell(self, STRUCT_IS_STATIC, 4) ? STRUCT_ADDRESS :
						    STRUCT_OFFSET,
		  8),
	     size_of_type(type));
}

static void read_rows(struct table_reader *self)
{
	for (size_t i = 0;
	     read_row(self, STRUCTS, STRUCT_STRIDE, STRUCT_TYPE, i); i++)
		if (self->type_is_wanted)
			take_field(self);
	for (size_t i = 0; read_row(self, TYPES, TYPE_STRIDE, TYPE_NAME, i);
	     i++) {
		const struct wanted *row = self->type_is_wanted ?
						   find_wanted(self->type, "") :
						   NULL;

		if (row)
			keep(self, row, cell(self, TYPE_SIZE, 8), 0);
	}
}

static bool is_known_build(struct hotspot_tables *tables,
			   const struct remote_memory *memory)
{
	uint64_t version = hotspot_load(tables, memory, 0, VM_MAJOR_VERSION);

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (wanted[i].is_needed &&
		    !tables->fields[wanted[i].id].is_known)
			return false;
	/* Until JDK 8, HotSpot had numbers of its own. */
	if (tables->fields[VM_ONLY_HEAP].is_known)
		version = version == 25 ? 8 : 0;
	tables->version = (unsigned int)version;
	return version == 8 || version == 11 || version == 17 ||
	       version == 21 || version == 25;
}

bool hotspot_tables_read(const struct walker_dso *dso, uint64_t anchor_address,
			 const struct remote_memory *memory,
			 struct hotspot_tables *out, const char **hint)
{
	struct table_reader self = { memory, out };
	uint64_t addresses[NR_SYMBOLS], bias;

	memcpy(addresses, dso->data, sizeof(addresses));
	bias = anchor_address - addresses[ANCHOR];
	for (size_t i = STRUCTS; i < NR_SYMBOLS; i++)
		if (!remote_memory_number(memory, addresses[i] + bias, 8,
					  &self.values[i]))
			return false;
	read_rows(&self);
	/* A JVM fills in some of this as it starts, and has Java threads only after that. */
	if (out->fields[VM_NR_THREADS].is_known &&
	    hotspot_load(out, memory, 0, VM_NR_THREADS) < 2)
		return false;
	if (is_known_build(out, memory))
		return true;
	/* A process that has just exited is no unknown build. */
	if (remote_memory_value(memory, addresses[STRUCT_STRIDE] + bias, 8))
		*hint = UNKNOWN_HINT;
	return false;
}
