// SPDX-License-Identifier: GPL-2.0-or-later
// The graph on the screen: its canvas, its scrolling, its selection and its tooltip.

const canvas = element("graph"), scroller = element("scroller");
const context = canvas.getContext("2d");
// first is the level of the top row. pointed is the function under the mouse in the table.
const graph = { layout: null, first: 0, last: 0, selected: null, pointed: NONE, drawn: "" };

// Clears a canvas, and sets it to a size in CSS pixels.
function prepareCanvas(target, width, height) {
	const pen = target.getContext("2d"), pixels = [width, height].map((size) => Math.round(size * devicePixelRatio));

	if (target.width !== pixels[0] || target.height !== pixels[1]) {
		[target.width, target.height] = pixels;
		Object.assign(target.style, { width: `${width}px`, height: `${height}px` });
	}
	pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	pen.clearRect(0, 0, width, height);
	return pen;
}

let fontInUse = "", fillInUse = "";

// Leaves the font set. Setting one is slow, so that is done only when it changes.
function fitted(label, room, italic) {
	const font = italic ? `italic ${FONT}` : FONT;

	if (font !== fontInUse)
		context.font = fontInUse = font;
	return fitLabel(label, room, (text) => context.measureText(text).width);
}

// The canvas parses a colour each time that it is set.
function useFill(fill) {
	if (fill !== fillInUse)
		context.fillStyle = fillInUse = fill;
}

const canvasPen = {
	box(x, y, width, height, fill, faint) {
		context.globalAlpha = faint ? 0.65 : 1;
		useFill(fill);
		context.fillRect(x, y, width, height);
	},
	label(label, x, y, room, italic) {
		useFill(inkColour());
		context.fillText(fitted(label, room, italic), x, y);
	},
};

const topOf = (level) => (level - graph.first) * ROW;

function outline(x, width, level, lineWidth) {
	const span = Math.max(width - 3, 4), left = Math.min(x + 1 - Math.max(7 - width, 0) / 2, graph.layout.width - span - 1);

	Object.assign(context, { globalAlpha: 1, lineWidth, strokeStyle: inkColour() });
	context.strokeRect(Math.max(left, 1), topOf(level) - scroller.scrollTop, span, ROW - 1);
}

const graphPlace = () => [scroller.scrollTop, scroller.clientWidth, scroller.clientHeight, devicePixelRatio].join();

function drawGraph() {
	const { layout, selected } = graph, height = Math.min(scroller.clientHeight, topOf(graph.last + 2));

	graph.drawn = graphPlace();
	prepareCanvas(canvas, layout.width, height);
	fontInUse = fillInUse = "";
	paint(layout, canvasPen, topOf(0) - scroller.scrollTop, height);
	for (const box of graph.pointed === NONE ? [] : layout.boxes) {
		if (box.node?.name === graph.pointed)
			outline(box.x, box.width, box.level, 1.5);
	}
	if (selected && selected.name !== NONE)
		outline(...placeOf(selected, layout.width), levelOf(selected), 2);
}

function drawGraphIfMoved() {
	if (graph.drawn !== graphPlace())
		drawGraph();
}

// Rows may come or go above the root, and the picture must not move with that.
function placeGraph() {
	const layout = graph.layout = layOut(scroller.clientWidth), level = graph.selected ? levelOf(graph.selected) : 0;
	const first = Math.min(layout.first, level), top = scroller.scrollTop + (graph.first - first) * ROW;

	Object.assign(graph, { first, last: Math.max(layout.last, level) });
	element("extent").style.height = view.panes.length ? `${topOf(graph.last + 2)}px` : 0;
	scroller.scrollTop = top;
}

function scrollToSelected() {
	const y = topOf(levelOf(graph.selected));

	scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, y - ROW), y + 3 * ROW - scroller.clientHeight);
}

// Shows as much as can be of what is under the zoom, with two rows above it. The
// callers and callees of a function share the height.
function scrollToZoom() {
	const y = topOf(levelOf(graph.selected)), height = scroller.clientHeight;

	if (state.focus === NONE || levelOf(graph.selected) > 0)
		scroller.scrollTop = y - 2 * ROW;
	else
		scroller.scrollTop = y - (levelOf(graph.selected) ? height - 3 * ROW : (height - ROW) / 2);
}

function nodeAt({ clientX, clientY }) {
	const edges = canvas.getBoundingClientRect(), { layout } = graph, x = Math.max(clientX - edges.left, 0);
	const level = Math.floor((clientY - edges.top + scroller.scrollTop) / ROW) + graph.first, pane = paneAt(level);

	if (!pane)
		return null;
	const { tree, zoomed } = pane, node = tree.at(Math.abs(level), zoomed.left + x / layout.width * zoomed.width);

	if (node && placeOf(node, layout.width)[1] >= 2 * MARK_WIDTH)
		return node;
	for (const shift of [0, -1, 1, -2, 2, -3]) {
		const mark = layout.marks[level < 0 ? 1 : 0][Math.abs(level)]?.[Math.floor(x) + shift];

		if (mark)
			return tree.follow(tree.walk.path(mark - 1, Math.abs(level)));
	}
	return node;
}

function hideTip() {
	element("tip").hidden = true;
}

function showTip({ clientX, clientY }, name, figures) {
	const tip = element("tip");

	tip.hidden = false;
	element("tip-name").textContent = name;
	element("tip-figures").textContent = figures;
	tip.style.left = 0;
	const below = clientY + 16 + tip.offsetHeight < innerHeight;

	tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 4))}px`;
	tip.style.top = `${clientY + (below ? 16 : -8 - tip.offsetHeight)}px`;
}

function pointAtGraph(event) {
	const node = nodeAt(event);

	canvas.style.cursor = node ? "pointer" : "";
	if (node)
		showTip(event, labelOf(node), figuresOf(node));
	else
		hideTip();
}
