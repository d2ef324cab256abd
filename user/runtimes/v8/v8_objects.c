// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads words, arrays and strings of V8's heap. */
#include "runtimes/v8/v8_objects.h"

/* What a read costs besides its bytes, as the bytes that take as long. */
#define READ_COST 1024
#define MAX_ARRAY_BYTES (1 << 20)
#define MAX_NAME_LENGTH 1024
#define CHUNK_LENGTH 8192
#define MAX_STRING_DEPTH 16
#define WEAK_BIT 2ULL

/* The bits of a string's type. */
#define REPRESENTATION_MASK 7
#define ONE_BYTE_BIT 8
#define UNCACHED_BIT 16

enum representation {
	SEQUENTIAL,
	CONCATENATED,
	EXTERNAL,
	SLICED,
	THIN = 5
};

bool v8_read(struct v8_objects *objects, uint64_t address, void *out,
	     size_t size)
{
	if (objects->allowance < 0)
		return false;
	objects->allowance -= (int64_t)size + READ_COST;
	return remote_memory_read(objects->memory, address, out, size);
}

bool v8_read_more(struct v8_objects *objects, uint64_t address, size_t size,
		  struct buf *out)
{
	bool is_read = v8_read(objects, address, buf_reserve(out, size), size);

	buf_commit(out, is_read ? size : 0);
	return is_read;
}

uint64_t v8_word(struct v8_objects *objects, uint64_t address)
{
	uint64_t value;

	return v8_read(objects, address, &value, sizeof(value)) ? value : 0;
}

uint64_t v8_field(struct v8_objects *objects, uint64_t object, int32_t offset)
{
	return v8_is_object(object) && offset != V8_NONE ?
		       v8_word(objects, v8_field_address(object, offset)) :
		       0;
}

static int32_t type_in_map(struct v8_objects *objects, uint64_t map)
{
	return (uint16_t)v8_field(objects, map, objects->at->map_instance_type);
}

int32_t v8_type(struct v8_objects *objects, uint64_t object)
{
	uint64_t map = v8_field(objects, object, 0);
	struct v8_known_map *known =
		&objects->known_maps[map / V8_WORD % V8_KNOWN_MAPS];

	if (!v8_is_object(map))
		return -1;
	if (known->map == map)
		return known->type;
	if (type_in_map(objects, v8_field(objects, map, 0)) !=
	    objects->at->map_type)
		return -1;
	known->type = type_in_map(objects, map);
	known->map = objects->allowance < 0 ? 0 : map;
	return known->map ? known->type : -1;
}

uint64_t v8_as(struct v8_objects *objects, uint64_t object, int32_t type)
{
	return v8_type(objects, object) == type ? object : 0;
}

uint64_t v8_element(struct v8_objects *objects, uint64_t array, int64_t index)
{
	const struct v8_layout *at = objects->at;

	if (index < 0 ||
	    index >= v8_smi(v8_field(objects, array, at->array_length)))
		return 0;
	return v8_word(objects,
		       v8_field_address(array,
					at->array_data + index * V8_WORD)) &
	       ~WEAK_BIT;
}

bool v8_read_bytes(struct v8_objects *objects, uint64_t array, struct buf *out)
{
	const struct v8_layout *at = objects->at;
	int32_t type = v8_type(objects, array), length;

	if (type != at->bytes_type && type != at->trusted_bytes_type)
		return false;
	length = v8_smi(v8_field(objects, array, at->array_length));
	return length >= 0 && length <= MAX_ARRAY_BYTES &&
	       v8_read_more(objects, v8_field_address(array, at->array_data),
			    (size_t)length, out);
}

static int32_t length_of(struct v8_objects *objects, uint64_t string)
{
	int32_t length;

	return v8_read(objects,
		       v8_field_address(string, objects->at->string_length),
		       &length, sizeof(length)) ?
		       length :
		       -1;
}

static bool is_string(const struct v8_objects *objects, int32_t type)
{
	return type >= 0 && type < objects->at->first_nonstring_type;
}

int32_t v8_string_length(struct v8_objects *objects, uint64_t object)
{
	return is_string(objects, v8_type(objects, object)) ?
		       MAX(length_of(objects, object), -1) :
		       -1;
}

struct string_reader {
	struct v8_objects *objects;
	v8_text_fn *take;
	void *context;
	size_t left; /* of the characters that are wanted */
	unsigned int depth;
};

static bool read_characters(struct string_reader *reader, uint64_t address,
			    size_t first, size_t count, size_t width)
{
	uint8_t bytes[2 * CHUNK_LENGTH];

	while (count) {
		size_t some = MIN(count, CHUNK_LENGTH);

		if (!v8_read(reader->objects, address + first * width, bytes,
			     some * width))
			return false;
		reader->take(reader->context, bytes, some, width);
		reader->left -= some;
		first += some;
		count -= some;
	}
	return true;
}

static bool read_part(struct string_reader *reader, uint64_t slot, size_t first,
		      size_t most);

/* NOLINTNEXTLINE(misc-no-recursion): read_part() bounds the depth. */
static bool read_contents(struct string_reader *reader, uint64_t string,
			  int32_t type, size_t first, size_t count)
{
	struct v8_objects *objects = reader->objects;
	const struct v8_layout *at = objects->at;
	size_t width = type & ONE_BYTE_BIT ? 1 : 2;
	size_t left = reader->left;
	uint64_t address;

	switch (type & REPRESENTATION_MASK) {
	case SEQUENTIAL:
		address = v8_field_address(string, at->string_chars);
		return read_characters(reader, address, first, count, width);
	case EXTERNAL:
		address = v8_field(objects, string,
				   at->string_resource + V8_WORD);
		return !(type & UNCACHED_BIT) &&
		       read_characters(reader, address, first, count, width);
	case THIN:
		address = v8_field_address(string, at->string_actual);
		return read_part(reader, address, first, count);
	case SLICED:
		first += (uint32_t)v8_smi(
			v8_field(objects, string, at->string_offset));
		address = v8_field_address(string, at->string_parent);
		return read_part(reader, address, first, count);
	case CONCATENATED:
		/* Only a flat string is sliced, and its second part is empty. */
		address = v8_field_address(string, at->string_first);
		if (!read_part(reader, address, first, count))
			return false;
		count -= left - reader->left;
		address = v8_field_address(string, at->string_second);
		return !count || read_part(reader, address, 0, count);
	default:
		return false;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static bool read_part(struct string_reader *reader, uint64_t slot, size_t first,
		      size_t most)
{
	struct v8_objects *objects = reader->objects;
	uint64_t string = v8_word(objects, slot);
	int32_t type = v8_type(objects, string);
	int32_t length = length_of(objects, string);
	bool is_read;

	if (!is_string(objects, type) || length < 0 || first > (size_t)length ||
	    reader->depth == MAX_STRING_DEPTH)
		return false;
	reader->depth++;
	is_read = read_contents(reader, string, type, first,
				MIN((size_t)length - first, most));
	reader->depth--;
	/* A young string can move, and any can change its representation. */
	return is_read && v8_type(objects, string) == type &&
	       v8_word(objects, slot) == string;
}

bool v8_read_string(struct v8_objects *objects, uint64_t slot, size_t most,
		    v8_text_fn *take, void *context)
{
	struct string_reader reader = { objects, take, context, most };

	return read_part(&reader, slot, 0, most);
}

static void add_character(struct buf *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned int more = (character >= 0x80) + (character >= 0x800) +
			    (character >= 0x10000);

	buf_add_char(out, (char)(leads[more] | character >> 6 * more));
	while (more--)
		buf_add_char(out,
			     (char)(0x80 | (character >> 6 * more & 0x3f)));
}

static void add_utf8(void *out, const uint8_t *bytes, size_t count,
		     size_t width)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t unit = load_number(bytes + i * width, width, false);
		uint32_t next =
			i + 1 < count && width == 2 ?
				load_number(bytes + 2 * i + 2, 2, false) :
				0;

		if (unit >> 10 == 0x36 && next >> 10 == 0x37) {
			unit = 0x10000 + ((unit & 0x3ff) << 10) +
			       (next & 0x3ff);
			i++;
		} else if (!unit || unit >> 11 == 0x1b) {
			unit = 0xfffd;
		}
		add_character(out, unit);
	}
}

bool v8_read_name(struct v8_objects *objects, uint64_t slot, struct buf *out)
{
	uint64_t value = v8_word(objects, slot);
	int32_t type = v8_type(objects, value);

	if (is_string(objects, type))
		return v8_read_string(objects, slot, MAX_NAME_LENGTH, add_utf8,
				      out);
	return type >= 0 || (v8_is_smi(value) && objects->allowance >= 0);
}
