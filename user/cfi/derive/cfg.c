// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes each instruction once, and stores each distinct frame once. */
#include "cfi/derive/cfg.h"

#define MAX_FRAMES (1u << 14)
#define FIRST_INDEX_SIZE 256

void graph_init(struct graph *graph, const struct program *program,
		uint32_t start, uint32_t end)
{
	*graph = (struct graph){ .program = program,
				 .owned = xcalloc(end - start, 1),
				 .start = start,
				 .size = end - start,
				 .index_size = FIRST_INDEX_SIZE };
	graph->index = xcalloc(graph->index_size, sizeof(*graph->index));
	vec_push(&graph->nodes, (struct node){ .insn.size = 1 });
	vec_push(&graph->frames.frames, frame_unknown(0));
	vec_push(&graph->functions, (struct function){ .proven = false });
}

void graph_free(struct graph *graph)
{
	vec_free(&graph->nodes);
	free(graph->index);
	frame_set_free(&graph->frames);
	vec_free(&graph->functions);
	map_free(&graph->data);
	free(graph->owned);
}

/* Where @address is, or belongs. */
static node_id *index_slot(const struct graph *graph, uint32_t address)
{
	size_t at = address * 0x9e3779b1u >> 14;

	for (;; at++) {
		node_id *slot = &graph->index[at & (graph->index_size - 1)];

		if (!*slot || graph_node(graph, *slot)->address == address)
			return slot;
	}
}

node_id graph_find(const struct graph *graph, uint32_t address)
{
	return *index_slot(graph, address);
}

static void grow_index(struct graph *graph)
{
	free(graph->index);
	graph->index_size *= 4;
	graph->index = xcalloc(graph->index_size, sizeof(*graph->index));
	for (size_t id = 1; id < graph->nodes.count; id++)
		*index_slot(graph, graph_node(graph, id)->address) = id;
}

node_id graph_get(struct graph *graph, uint32_t address)
{
	const struct program *program = graph->program;
	node_id *slot = index_slot(graph, address), id = graph->nodes.count;
	struct node node = { .address = address,
			     .insn = { .size = 1,
				       .dst = NO_REG,
				       .src = NO_REG,
				       .reg = NO_REG,
				       .reg2 = NO_REG,
				       .via = NO_REG } };

	if (*slot)
		return *slot;
	if (id == UINT16_MAX) {
		graph->budget = 0;
		return 0;
	}
	program->machine->decode(program->code, address, &node.insn);
	vec_push(&graph->nodes, node);
	*slot = id;
	if (graph->nodes.count > graph->index_size / 2)
		grow_index(graph);
	return id;
}

frame_id graph_intern(struct graph *graph, const struct frame *frame)
{
	frame_id id = frame_set_add(&graph->frames, frame, MAX_FRAMES);

	if (!id)
		graph->budget = 0;
	return id;
}

struct frame graph_frame_after(const struct graph *graph, node_id id)
{
	const struct node *node = graph_node(graph, id);
	struct frame frame =
		*graph_frame(graph, node->marks[LAYER_TRACE].frame);
	struct constants constants = { .loaded_reg = NO_REG };

	frame_step(graph->program->machine, &frame, &constants, &node->insn);
	return frame;
}

void graph_give(struct graph *graph, node_id id, function_id owner)
{
	struct node *node = graph_node(graph, id);
	uint32_t at = machine_bytes_at(graph->program->machine, node->address) -
		      graph->start;

	node->owner = owner;
	if (at < graph->size)
		graph->owned[at] = 1;
}

node_id graph_owned_at(const struct graph *graph, uint32_t address)
{
	uint32_t at = address - graph->start;
	node_id id;

	if (at >= graph->size || !graph->owned[at])
		return 0;
	id = graph_find(graph, address);
	return graph_node(graph, id)->owner ? id :
					      graph_find(graph, address | 1);
}

node_id graph_next_owned(const struct graph *graph, uint32_t address)
{
	uint32_t at = address - graph->start;
	const uint8_t *next = at < graph->size ? memchr(graph->owned + at, 1,
							graph->size - at) :
						 NULL;

	return next ? graph_owned_at(graph,
				     graph->start + (next - graph->owned)) :
		      0;
}

void graph_add_data(struct graph *graph, uint32_t start, uint32_t size)
{
	for (uint32_t done = 0; done < size && graph->data.count < UINT16_MAX;
	     done += 2)
		map_put_number(&graph->data, (start + done) / 2, 1);
}

bool graph_is_data(const struct graph *graph, uint32_t address)
{
	return graph->data.count && map_get_number(&graph->data, address / 2);
}
