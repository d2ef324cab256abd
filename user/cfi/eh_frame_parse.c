// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses CIEs and FDEs in all the forms that files have. */
#include "cfi/eh_frame_parse.h"

#define MAX_AUGMENTATION 8

static u64 take_number(struct ehprof_cursor *cur, u8 format, u8 word)
{
	bool is_signed = format > ENCODE_SIGNED_WORD;

	/* What nearly all files have comes first. */
	if (format == ENCODE_S32)
		return cursor_signed(cur, 4);
	format &= ~ENCODE_SIGNED_WORD;
	if (format > ENCODE_U64)
		cursor_fail(cur);
	if (format == ENCODE_ULEB || format > ENCODE_U64)
		return cursor_leb(cur, is_signed);
	if (format == ENCODE_U16)
		return is_signed ? cursor_signed(cur, 2) :
				   cursor_unsigned(cur, 2);
	return format == ENCODE_U32 || (format == ENCODE_WORD && word == 4) ?
		       cursor_unsigned(cur, 4) :
		       cursor_unsigned(cur, 8);
}

/* Bases other than the pc count as 0. */
u64 ehprof_pointer_take(struct ehprof_cursor *cur, u8 encoding, u8 word,
			u64 bias)
{
	u64 place = (unsigned long)cur->pos + bias;
	u8 base = encoding & ENCODE_BASE_MASK;
	u64 value;

	if (ehprof_rarely(base >= ENCODE_ALIGNED)) {
		if (encoding == ENCODE_OMIT)
			return 0;
		if (base > ENCODE_ALIGNED)
			cursor_fail(cur);
		cursor_skip(cur, -place & (word - 1U));
	}
	value = take_number(cur, encoding & ENCODE_FORMAT_MASK, word);
	if (base == ENCODE_FROM_PC)
		value += place;
	return word == 8 ? value : (u32)value;
}

static bool parse_augmentation(struct ehprof_cursor *body, const u8 *letter,
			       u64 bias, struct ehprof_cie *cie)
{
	struct ehprof_cursor data;

	if (!cursor_split(body, cursor_uleb(body), &data))
		return false;
	for (; *letter; letter++) {
		switch (*letter) {
		case 'R':
			cie->encoding = cursor_u8(&data);
			break;
		case 'L':
			cursor_u8(&data);
			break;
		case 'P':
			ehprof_pointer_take(&data, cursor_u8(&data), cie->word,
					    bias);
			break;
		case 'S':
			cie->signal_frame = true;
			break;
		case EHPROF_AUGMENT_CALL_SITES:
			cie->call_sites_only = true;
			break;
		case 'B': /* arm64: signed with the other key */
		case 'G': /* arm64: a tagged stack */
			break;
		default:
			return false;
		}
	}
	return !data.failed;
}

bool ehprof_cie_parse(struct ehprof_cursor *body, u8 word, u64 bias,
		      struct ehprof_cie *cie)
{
	struct ehprof_cursor cur = *body;
	u8 version = cursor_u8(&cur);
	const u8 *letters = cur.pos;
	u64 column;

	if (version != 1 && version != 3 && version != 4)
		return false;
	while (cursor_u8(&cur))
		if (cur.pos - letters > MAX_AUGMENTATION)
			return false;
	/* The size of an address, then of a segment selector. */
	if (version == 4 && (cursor_u8(&cur) != word || cursor_u8(&cur)))
		return false;
	cie->code_align = cursor_uleb(&cur);
	cie->data_align = cursor_sleb(&cur);
	column = version == 1 ? cursor_u8(&cur) : cursor_uleb(&cur);
	if (cur.failed || column >= EHPROF_NR_COLUMNS || cie->code_align >> 16)
		return false;

	cie->ra_column = (u8)column;
	cie->word = word;
	cie->encoding = ENCODE_WORD;
	cie->signal_frame = false;
	cie->call_sites_only = false;
	cie->has_data = letters[0] == 'z';
	cie->program = cur;
	if (cie->has_data)
		return parse_augmentation(&cie->program, letters + 1, bias,
					  cie) &&
		       !cie->program.failed;
	/* Without 'z' only .debug_frame's lone 'S' has a known layout. */
	cie->signal_frame = letters[0] == 'S' && !letters[1];
	return !letters[0] || cie->signal_frame;
}

bool ehprof_fde_parse(struct ehprof_cursor *body, const struct ehprof_cie *cie,
		      u64 bias, struct ehprof_fde *fde)
{
	fde->start = ehprof_pointer_take(body, cie->encoding, cie->word, bias);
	fde->size = take_number(body, cie->encoding & ENCODE_FORMAT_MASK,
				cie->word);
	if (cie->has_data)
		cursor_skip(body, cursor_uleb(body));
	fde->program = *body;
	return !body->failed;
}
