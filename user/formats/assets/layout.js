// SPDX-License-Identifier: GPL-2.0-or-later
// Places the boxes of the view, and paints them with a pen for a canvas or for SVG.

const ROW = matchMedia("(pointer: coarse)").matches ? 27 : 19;
const PADDING = 4, NARROWEST = 1.5, NARROWEST_LABEL = 26, MARK_WIDTH = 2;
const FONT = "12px system-ui, sans-serif";

// Where a node lies, as its left edge and its width.
function placeOf(node, width) {
	const zoomed = zoomedOf(node), scale = width / zoomed.width;

	return node.depth <= zoomed.depth ? [0, width] : [(node.left - zoomed.left) * scale, node.width * scale];
}

// Neighbours too narrow to tell apart become one box with no node, so that their
// time does not look like self time.
function addBoxes(layout, { tree, zoomed }) {
	const { boxes, narrow, width } = layout, scale = width / zoomed.width, pending = [zoomed];

	for (let node = zoomed.parent; node; node = node.parent)
		boxes.push({ node, level: levelOf(node), x: 0, width, faint: node.name === NONE || node.depth > 0 });
	while (pending.length) {
		const node = pending.pop();
		let crowd = null;

		boxes.push({ node, level: levelOf(node), x: (node.left - zoomed.left) * scale, width: node.width * scale, faint: false });
		for (const child of tree.children(node)) {
			if (child.width * scale >= NARROWEST) {
				pending.push(child);
				crowd = null;
				continue;
			}
			if (!crowd) {
				crowd = { node: null, level: levelOf(child), x: (child.left - zoomed.left) * scale, width: 0, faint: false };
				boxes.push(crowd);
			}
			crowd.width += child.width * scale;
			narrow.push(child);
		}
	}
}

const layOutBoxes = memo((width, ...zoomed) => {
	const layout = { width, boxes: [], narrow: [] };

	view.panes.forEach((pane) => addBoxes(layout, pane));
	// Both panes have the function whose callers and callees they show.
	layout.boxes = layout.boxes.filter(({ node }) => !node || node.depth || node.tree.direction > 0);
	return layout;
}, KEPT_ZOOMS);

// Puts a narrow node's matches into marks at x, and gives the depth of the deepest.
function addMarks(marks, node, hits, x, width) {
	const { walk: { frames, from, to, step, bias }, direction, order } = node.tree, { found } = search;
	const lines = marks[direction < 0 ? 1 : 0];
	let deepest = 0;

	for (let at = node.first; at < node.last; at++) {
		const row = order[at], before = from[row] + bias - step, length = hits[row] ? (to[row] - from[row]) * step : 0;

		for (let depth = Math.max(node.depth, hits[row]); depth <= length; depth++) {
			if (!found[frames[before + depth * step] >> 1])
				continue;
			while (lines.length <= depth)
				lines.push(null);
			(lines[depth] ??= new Int32Array(width))[x] ||= row + 1;
			deepest = Math.max(deepest, depth);
		}
	}
	return deepest;
}

// Marks that touch are painted as one.
function addRuns(runs, line, level) {
	for (let x = 0, run = null; x < line.length; x++) {
		if (!line[x])
			continue;
		if (!run || x > run.x + run.width)
			runs.push(run = { level, x, width: 0 });
		run.width = x + MARK_WIDTH - run.x;
	}
}

// Each match that is too narrow for a box gets a mark, with a stem that leads to
// it from the deepest box. marks has the lines below the root, then those above it,
// by depth. For each pixel, a line has a row with a match there, plus one.
const layOutMarks = memo((layout, matches) => {
	const marks = [[], []], stems = [], runs = [], { width } = layout;
	let stem = null;

	for (const node of matches ? layout.narrow : []) {
		const x = Math.max(Math.min(Math.floor(placeOf(node, width)[0]), width - MARK_WIDTH), 0);
		const deepest = addMarks(marks, node, matches.hitsIn(node.tree), x, width), from = levelOf(node);

		if (deepest <= node.depth)
			continue;
		if (stem?.x !== x || stem.from !== from)
			stems.push(stem = { x, from, to: 0 });
		stem.to = Math.max(Math.abs(stem.to), deepest) * node.tree.direction;
	}
	marks.forEach((lines, side) => lines.forEach((line, depth) => line && addRuns(runs, line, side ? -depth : depth)));
	return { marks, stems, runs };
}, KEPT_ZOOMS);

const levelsOf = memo((boxes, runs) => {
	let first = 0, last = 0;

	for (const { level } of boxes.concat(runs)) {
		first = Math.min(first, level);
		last = Math.max(last, level);
	}
	return { first, last };
});

function layOut(width) {
	const layout = layOutBoxes(width, view.panes[0]?.zoomed, view.panes[1]?.zoomed);
	const marked = layOutMarks(layout, matchesInView());

	return { ...layout, ...marked, ...levelsOf(layout.boxes, marked.runs) };
}

// Cuts a label to the room in its box. measure() gives the width of a text.
function fitLabel(label, room, measure) {
	let text = label.slice(0, Math.ceil(room / 3));

	for (let keep = text.length, needed; keep > 0 && (needed = measure(text)) > room;) {
		keep = Math.min(keep - 1, Math.floor(keep * room / needed));
		// The cut must not fall inside a pair of surrogates.
		text = `${text.slice(0, keep).replace(/[\ud800-\udbff]$/, "")}…`;
	}
	return text;
}

// Paints what lies in a height, when level 0 has its top edge at origin.
function paint(layout, pen, origin, height) {
	const isInside = (y) => y > -ROW && y < height;

	for (const { node, level, x, width, faint } of layout.boxes) {
		const y = origin + level * ROW;

		if (!isInside(y) || !width)
			continue;
		pen.box(x, y, width - (width > 3 ? 1 : 0), ROW - 1, node ? fillOf(node) : crowdColour(), faint, node);
		if (node && width >= NARROWEST_LABEL)
			pen.label(labelOf(node), x + PADDING, y + (ROW + 7) / 2, width - 2 * PADDING, node.calls === INLINED);
	}
	const stemFill = crowdColour(), markFill = markColour();

	for (const { x, from, to } of layout.stems)
		pen.box(x, origin + Math.min(from, to) * ROW, 1, Math.abs(to - from + Math.sign(to)) * ROW - 1, stemFill, true);
	for (const { x, level, width } of layout.runs) {
		if (isInside(origin + level * ROW))
			pen.box(x, origin + level * ROW, width, ROW - 1, markFill, false);
	}
}
