// SPDX-License-Identifier: GPL-2.0-or-later
// A call tree that grows as it is seen. A node owns the rows order[first..last).
// Sorting that range by the next name splits it among the node's children.

const CALLED = 1, INLINED = 2;

class Tree {
	// key is the part of the state that holds the tree's zoom.
	constructor(key, walk, rows, values, byBase, rootName = NONE) {
		Object.assign(this, { key, walk, values, byBase, order: rows.slice() });
		this.direction = key === "callers" ? -1 : 1;
		this.root = this.node(null, rootName, 0, rows.length);
	}

	node(parent, name, first, last) {
		const { order, values, walk } = this;
		let value = 0, base = 0, calls = 0;

		for (let at = first; at < last; at++) {
			value += values[order[at]];
			base += bases[order[at]];
			if (parent && name !== NONE)
				calls |= walk.frameAt(order[at], parent.depth) & 1 ? INLINED : CALLED;
		}
		return {
			tree: this, parent, name, first, last, value, base, calls,
			width: this.byBase ? base : value,
			depth: parent ? parent.depth + 1 : 0,
			left: 0,
			self: 0,
			children: null,
		};
	}

	children(node) {
		return node.children ??= this.split(node);
	}

	sort(node) {
		const rows = rowsOf(node), nameOf = (row) => this.walk.nameAt(row, node.depth);
		let at = 1;

		while (at < rows.length && nameOf(rows[at - 1]) <= nameOf(rows[at]))
			at++;
		if (at >= rows.length)
			return;
		const keys = new Float64Array(rows.length);

		for (at = 0; at < rows.length; at++)
			keys[at] = (nameOf(rows[at]) + 1) * data.rowCount + rows[at];
		keys.sort();
		for (at = 0; at < rows.length; at++)
			rows[at] = keys[at] % data.rowCount;
	}

	// In a comparison, a child that only the other profile has is kept, with no width.
	split(node) {
		const nameAt = (at) => this.walk.nameAt(this.order[at], node.depth);
		const children = [];
		let left = node.left;

		if (node.last - node.first > 1)
			this.sort(node);
		for (let first = node.first, last; first < node.last; first = last) {
			const name = nameAt(first);

			for (last = first + 1; last < node.last && nameAt(last) === name;)
				last++;
			const child = this.node(node, name, first, last);

			if (name === NONE)
				node.self = child.value;
			else
				children.push(child);
		}
		if (this.key !== "down" || children.some((child) => isTask(child.name)))
			children.sort((a, b) => b.width - a.width);
		for (const child of children) {
			child.left = left;
			left += child.width;
		}
		return children;
	}

	// The node at the end of a path, or null.
	follow(path) {
		return path.reduce((node, name) => node && this.children(node).find((c) => c.name === name), this.root) ?? null;
	}

	// The node at a depth that covers a position, or null.
	at(depth, position) {
		let node = this.root;

		while (node && node.depth < depth)
			node = this.children(node).find((c) => position >= c.left && position < c.left + c.width);
		return node ?? null;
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
}

const rowsOf = (node) => node.tree.order.subarray(node.first, node.last);
const pathOf = (node) => node.depth ? node.tree.walk.path(node.tree.order[node.first], node.depth) : NO_PATH;
// Rows of boxes count down from the root, so those of callers are negative.
const levelOf = (node) => node.depth * node.tree.direction;

function isWithin(node, ancestor) {
	while (node.depth > ancestor.depth)
		node = node.parent;
	return node === ancestor;
}
