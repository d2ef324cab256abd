// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes each instruction once, and stores each distinct frame once. */
#include "cfi/derive/cfg.h"

#define MAX_FRAMES (1u << 14)
#define USUAL_RANGE_BYTES (sizeof(long) == 4 ? 12u << 10 : 36u << 10)
#define FIRST_INDEX_SIZE 256
#define LARGE_INDEX_SIZE 16384

void cfg_init(struct cfg *cfg, const struct program *program, uint32_t start,
	      uint32_t end)
{
	*cfg = (struct cfg){ .program = program,
			     .owned = xcalloc(end - start, 1),
			     .start = start,
			     .size = end - start,
			     .index_size = FIRST_INDEX_SIZE };
	cfg->index = xcalloc(cfg->index_size, sizeof(*cfg->index));
	/* Growing would copy, and a page that is never touched costs nothing. */
	vec_reserve(&cfg->nodes,
		    MIN(end - start, USUAL_RANGE_BYTES) / 2 + 1024);
	vec_push(&cfg->nodes, (struct node){ .insn.size = 1 });
	vec_push(&cfg->frames.frames, frame_unknown(0));
	vec_push(&cfg->functions, (struct function){ .proven = false });
}

void cfg_free(struct cfg *cfg)
{
	vec_free(&cfg->nodes);
	free(cfg->index);
	frame_set_free(&cfg->frames);
	vec_free(&cfg->functions);
	map_free(&cfg->data);
	free(cfg->owned);
}

/* Where @address is, or belongs. */
static node_id *index_slot(const struct cfg *cfg, uint32_t address)
{
	size_t at = address * 0x9e3779b1u >> 14;

	for (;; at++) {
		node_id *slot = &cfg->index[at & (cfg->index_size - 1)];

		if (!*slot || cfg_node(cfg, *slot)->address == address)
			return slot;
	}
}

node_id cfg_find(const struct cfg *cfg, uint32_t address)
{
	return *index_slot(cfg, address);
}

static void grow_index(struct cfg *cfg)
{
	free(cfg->index);
	cfg->index_size *= cfg->index_size < LARGE_INDEX_SIZE ? 4 : 2;
	cfg->index = xcalloc(cfg->index_size, sizeof(*cfg->index));
	for (size_t id = 1; id < cfg->nodes.count; id++)
		*index_slot(cfg, cfg_node(cfg, id)->address) = id;
}

node_id cfg_get(struct cfg *cfg, uint32_t address)
{
	const struct program *program = cfg->program;
	node_id *slot = index_slot(cfg, address), id = cfg->nodes.count;
	struct node node = { .address = address, .insn = insn_blank() };

	if (*slot)
		return *slot;
	if (id == UINT16_MAX) {
		cfg->budget = 0;
		return 0;
	}
	program->arch->decode(program->code, address, &node.insn);
	node.is_entry = node.insn.starts_function;
	vec_push(&cfg->nodes, node);
	*slot = id;
	if (cfg->nodes.count > cfg->index_size / 2)
		grow_index(cfg);
	return id;
}

/* The newest goes first, so no search that is left ever passed its slot. */
void cfg_forget(struct cfg *cfg, size_t nr_nodes)
{
	for (; cfg->nodes.count > nr_nodes; cfg->nodes.count--)
		*index_slot(cfg, cfg_node(cfg, cfg->nodes.count - 1)->address) =
			0;
}

frame_id cfg_intern(struct cfg *cfg, const struct frame *frame)
{
	frame_id id = frame_set_add(&cfg->frames, frame, MAX_FRAMES);

	if (!id)
		cfg->budget = 0;
	return id;
}

struct frame cfg_frame_after(const struct cfg *cfg, node_id id)
{
	const struct node *node = cfg_node(cfg, id);
	struct frame frame = *cfg_frame(cfg, node->marks[LAYER_MAIN].frame);
	struct constants constants = { .loaded_reg = NO_REG };

	frame_step(cfg->program->arch, &frame, &constants, &node->insn);
	return frame;
}

void cfg_give(struct cfg *cfg, node_id id, function_id owner)
{
	struct node *node = cfg_node(cfg, id);
	uint32_t at =
		insn_bytes_at(cfg->program->arch, node->address) - cfg->start;

	node->owner = owner;
	cfg->nr_owned++;
	if (at < cfg->size)
		cfg->owned[at] = 1;
}

node_id cfg_owned_at(const struct cfg *cfg, uint32_t address)
{
	uint32_t at = address - cfg->start;
	node_id id;

	if (at >= cfg->size || !cfg->owned[at])
		return 0;
	id = cfg_find(cfg, address);
	return cfg_node(cfg, id)->owner ? id : cfg_find(cfg, address | 1);
}

node_id cfg_next_owned(const struct cfg *cfg, uint32_t address)
{
	uint32_t at = address - cfg->start;
	const uint8_t *next =
		at < cfg->size ? memchr(cfg->owned + at, 1, cfg->size - at) :
				 NULL;

	return next ? cfg_owned_at(cfg, cfg->start + (next - cfg->owned)) : 0;
}

void cfg_add_data(struct cfg *cfg, uint32_t start, uint32_t size)
{
	for (uint32_t done = 0; done < size && cfg->data.count < UINT16_MAX;
	     done += 2)
		map_put_number(&cfg->data, (start + done) / 2, 1);
}

bool cfg_is_data(const struct cfg *cfg, uint32_t address)
{
	return cfg->data.count && map_get_number(&cfg->data, address / 2);
}
