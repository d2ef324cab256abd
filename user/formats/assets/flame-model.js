// SPDX-License-Identifier: GPL-2.0-or-later
// The stacks of a profile, and a call tree over them that grows as it is seen.
"use strict";

const ROOT = -1;

// A frame is twice the index of its function, plus one if it was inlined.
// Functions are sorted by name.
class Stacks {
	// Each stack in data.stacks is: how many frames it shares with the one
	// before, how many follow, those frames, its value and, in a comparison,
	// its value in the base.
	constructor(data) {
		const stream = data.stacks;
		let at = 0, end = 0;

		this.count = data.stackCount;
		this.frames = new Int32Array(data.frameCount);
		this.starts = new Int32Array(this.count + 1);
		this.values = new Float64Array(this.count);
		this.bases = new Float64Array(this.count);
		for (let i = 0; i < this.count; i++) {
			const previous = this.starts[Math.max(i - 1, 0)];
			const shared = stream[at++];

			this.frames.copyWithin(end, previous, previous + shared);
			end += shared;
			for (let own = stream[at++]; own > 0; own--)
				this.frames[end++] = stream[at++];
			this.starts[i + 1] = end;
			this.values[i] = stream[at++];
			if (data.compared)
				this.bases[i] = stream[at++] * data.baseScale;
		}
	}

	// The frame of a stack at a depth, or ROOT past its end.
	frameAt(stack, depth, inverted) {
		const start = this.starts[stack], end = this.starts[stack + 1];

		if (depth >= end - start)
			return ROOT;
		return this.frames[inverted ? end - 1 - depth : start + depth];
	}

	distinctFrames(functionCount) {
		const used = new Uint8Array(2 * functionCount);

		for (let at = 0; at < this.frames.length; at++)
			used[this.frames[at]] = 1;
		return [...used.keys()].filter((frame) => used[frame]);
	}

	// Sets 1 for each stack that has a function set in functions.
	containing(functions) {
		const found = new Uint8Array(this.count);

		for (let i = 0; i < this.count; i++) {
			for (let at = this.starts[i]; at < this.starts[i + 1] && !found[i]; at++)
				found[i] = functions[this.frames[at] >> 1];
		}
		return found;
	}
}

// A node owns the stacks order[first..last). Sorting that range by the next
// frame splits it among the children, which happens only once they are wanted.
class Tree {
	constructor(stacks, inverted, byBase) {
		this.stacks = stacks;
		this.inverted = inverted;
		this.weights = byBase ? stacks.bases : stacks.values;
		this.order = Int32Array.from({ length: stacks.count }, (_, i) => i);
		this.keys = new Float64Array(stacks.count);
		this.root = this.node(null, ROOT, 0, stacks.count, 0);
	}

	node(parent, frame, first, last, left) {
		const { values, bases } = this.stacks;
		let value = 0, base = 0;

		for (let at = first; at < last; at++) {
			value += values[this.order[at]];
			base += bases[this.order[at]];
		}
		return {
			parent, frame, first, last, left, value, base,
			width: this.weights === bases ? base : value,
			depth: parent ? parent.depth + 1 : 0,
			self: 0,
			children: null,
		};
	}

	children(node) {
		if (!node.children)
			this.split(node);
		return node.children;
	}

	split(node) {
		const { stacks, order, keys, inverted } = this;
		const frameAt = (at) => stacks.frameAt(order[at], node.depth, inverted);
		const children = [];
		let sorted = true;

		for (let at = node.first + 1; at < node.last && sorted; at++)
			sorted = frameAt(at - 1) <= frameAt(at);
		if (!sorted) {
			for (let at = node.first; at < node.last; at++)
				keys[at] = (frameAt(at) + 1) * stacks.count + order[at];
			keys.subarray(node.first, node.last).sort();
			for (let at = node.first; at < node.last; at++)
				order[at] = keys[at] % stacks.count;
		}
		for (let first = node.first, last; first < node.last; first = last) {
			const frame = frameAt(first);

			for (last = first + 1; last < node.last && frameAt(last) === frame;)
				last++;
			const child = this.node(node, frame, first, last, 0);

			if (frame === ROOT)
				node.self = child.value;
			else if (child.width > 0)
				children.push(child);
		}
		if (inverted)
			children.sort((a, b) => b.width - a.width);
		let left = node.left;

		for (const child of children) {
			child.left = left;
			left += child.width;
		}
		node.children = children;
	}

	// The node at a depth that covers a position, or null.
	at(depth, position) {
		let node = this.root;

		while (node && node.depth < depth)
			node = this.children(node).find((c) => position >= c.left && position < c.left + c.width);
		return node || null;
	}

	// The closest node to one side on the same row, inside a zoomed node.
	beside(node, step, within) {
		for (let from = node; from.depth > within.depth; from = from.parent) {
			const row = from.parent.children;

			for (let i = row.indexOf(from) + step; row[i]; i += step) {
				const found = this.edge(row[i], node.depth, step);

				if (found)
					return found;
			}
		}
		return null;
	}

	// The first node at a depth under another, going by step.
	edge(top, depth, step) {
		const pending = [top];

		while (pending.length) {
			const node = pending.pop();

			if (node.depth === depth)
				return node;
			const children = this.children(node);

			for (const child of step > 0 ? children.slice().reverse() : children)
				pending.push(child);
		}
		return null;
	}

	// The outermost nodes of the functions set in functions, widest first.
	// found is what Stacks.containing() gives for them.
	matches(functions, found) {
		const nodes = [], pending = [this.root];

		while (pending.length) {
			const node = pending.pop();

			if (node.frame !== ROOT && functions[node.frame >> 1]) {
				nodes.push(node);
			} else if (this.order.subarray(node.first, node.last).some((i) => found[i])) {
				for (const child of this.children(node))
					pending.push(child);
			}
		}
		return nodes.sort((a, b) => b.width - a.width || a.left - b.left);
	}
}
