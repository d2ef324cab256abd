// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the flame graph and answers the mouse and the keys. Names reach the
// page only through textContent and fillText.

const ROW = 19, PADDING = 4, NARROWEST = 1.5, NARROWEST_LABEL = 26;
const FONT = "12px system-ui, sans-serif";
// Hue and saturation. The letters are those that html.c writes.
const KINDS = {
	n: { label: "user", hue: 30, saturation: 88 },
	i: { label: "inlined", hue: 52, saturation: 80 },
	k: { label: "kernel", hue: 210, saturation: 72 },
	j: { label: "JIT", hue: 115, saturation: 48 },
	s: { label: "script", hue: 172, saturation: 52 },
	t: { label: "truncated", hue: 355, saturation: 85 },
	m: { label: "note", hue: 255, saturation: 25 },
	c: { label: "thread", hue: 220, saturation: 8 },
};
const UNITS = {
	nanoseconds: [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
	microseconds: [[1e6, "s"], [1e3, "ms"], [1, "µs"]],
	milliseconds: [[1e3, "s"], [1, "ms"]],
	thousandths: [[1e3, "samples"]],
	bytes: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
};

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("profile").textContent);
const stacks = new Stacks(data);
const canvas = element("graph"), scroller = element("scroller");
const context = canvas.getContext("2d");
const view = {
	inverted: false, byBase: false, dark: false,
	tree: null, zoomed: null, selected: null, search: null,
};

function amount(value) {
	const scales = Object.hasOwn(UNITS, data.unit) && UNITS[data.unit];

	if (!scales)
		return `${Math.round(value).toLocaleString("en")} ${data.unit === "count" ? data.type : data.unit}`;
	const [size, unit] = scales.find(([s]) => value >= s) || scales[scales.length - 1];

	return `${Number((value / size).toFixed(2))} ${unit}`;
}

const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
const nameOf = (node) => node.frame === ROOT ? "all" : data.names[node.frame >> 1];
const kindOf = (node) => node.frame === ROOT ? "c" : data.kinds[node.frame >> 1];
const isInlined = (node) => node.frame !== ROOT && (node.frame & 1) === 1;

function changeOf(node) {
	const change = node.value - node.base;

	if (Math.abs(change) <= node.base * 1e-9)
		return "unchanged";
	if (!node.base)
		return "new";
	return `${change > 0 ? "grew" : "shrank"} ${percent(Math.abs(change), node.base)} from ${amount(node.base)}`;
}

function figuresOf(node) {
	const parts = [`${amount(node.value)} (${percent(node.value, view.tree.root.value)})`];

	view.tree.children(node);
	if (node.self && !view.inverted)
		parts.push(`self ${amount(node.self)}`);
	if (data.compared)
		parts.push(changeOf(node));
	if (node.frame !== ROOT)
		parts.push(KINDS[kindOf(node)].label + (isInlined(node) ? ", inlined" : ""));
	return parts.join(" · ");
}

// An inlined frame of user code has a colour of its own.
function colourKind(frame) {
	const kind = frame === ROOT ? "c" : data.kinds[frame >> 1];

	return kind === "n" && frame & 1 ? "i" : kind;
}

const kindsInUse = new Set(stacks.distinctFrames(data.names.length).map(colourKind));

// A function keeps its shade wherever it appears.
const shades = Float32Array.from(data.names, (name) => {
	let hash = 0;

	for (let i = 0; i < Math.min(name.length, 64); i++)
		hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
	return (hash >>> 24) / 255 - 0.5;
});

function colour({ hue, saturation }, shade) {
	return view.dark ?
		`hsl(${hue + shade * 12} ${saturation * 0.8}% ${31 + shade * 7}%)` :
		`hsl(${hue + shade * 12} ${saturation}% ${72 + shade * 10}%)`;
}

// change runs from -1, gone, to 1, new.
function changeColour(change) {
	const strength = Math.sqrt(Math.abs(change));
	const lightness = view.dark ? 24 + strength * 14 : 90 - strength * 24;

	return `hsl(${change > 0 ? 4 : 214} ${strength * 85}% ${lightness}%)`;
}

const matchColour = () => colour({ hue: 300, saturation: 90 }, 0);

function fillOf(node) {
	if (view.search && node.frame !== ROOT && view.search.functions[node.frame >> 1])
		return matchColour();
	if (data.compared)
		return changeColour((node.value - node.base) / Math.max(node.value, node.base));
	return colour(KINDS[colourKind(node.frame)], node.frame === ROOT ? 0 : shades[node.frame >> 1]);
}

function drawLabel(node, x, y, width) {
	const room = width - 2 * PADDING;
	let text = nameOf(node).slice(0, Math.ceil(room / 3));

	context.font = isInlined(node) ? `italic ${FONT}` : FONT;
	for (let keep = text.length, needed; keep > 0 && (needed = context.measureText(text).width) > room;) {
		keep = Math.min(keep - 1, Math.floor(keep * room / needed));
		text = `${text.slice(0, keep)}…`;
	}
	context.fillStyle = view.dark ? "#fff" : "#111";
	context.fillText(text, x + PADDING, y + 13);
}

// Where the zoomed node and the nodes under it lie, in pixels.
function placeOf(node) {
	const scale = scroller.clientWidth / view.zoomed.width;

	if (node.depth <= view.zoomed.depth)
		return [0, scroller.clientWidth];
	return [(node.left - view.zoomed.left) * scale, node.width * scale];
}

// Lists the boxes of the present zoom. Neighbours too narrow to tell apart
// become one box with no node, so that their time does not look like self time.
function layOut() {
	const boxes = [], pending = view.zoomed.width ? [view.zoomed] : [];
	const scale = scroller.clientWidth / view.zoomed.width;
	let deepest = view.selected.depth;

	for (let node = view.zoomed.parent; node; node = node.parent)
		boxes.push({ node, depth: node.depth, x: 0, width: scroller.clientWidth });
	while (pending.length) {
		const node = pending.pop();
		const x = (node.left - view.zoomed.left) * scale;
		let crowd = null;

		boxes.push({ node, depth: node.depth, x, width: node.width * scale });
		deepest = Math.max(deepest, node.depth);
		for (const child of view.tree.children(node)) {
			if (child.width * scale >= NARROWEST) {
				pending.push(child);
				crowd = null;
				continue;
			}
			if (!crowd) {
				crowd = { node: null, depth: child.depth, x: x + (child.left - node.left) * scale, width: 0 };
				boxes.push(crowd);
			}
			crowd.width += child.width * scale;
		}
	}
	view.boxes = boxes;
	element("extent").style.height = `${(deepest + 2) * ROW}px`;
	element("reset").disabled = view.zoomed === view.tree.root;
}

function draw() {
	const width = scroller.clientWidth, top = scroller.scrollTop;
	const height = Math.min(scroller.clientHeight, element("extent").clientHeight);

	canvas.width = width * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	canvas.style.width = `${width}px`;
	canvas.style.height = `${height}px`;
	context.scale(devicePixelRatio, devicePixelRatio);
	for (const box of view.boxes) {
		const y = box.depth * ROW - top;

		if (y <= -ROW || y >= height)
			continue;
		context.globalAlpha = box.depth < view.zoomed.depth ? 0.65 : 1;
		context.fillStyle = box.node ? fillOf(box.node) : "#8886";
		context.fillRect(box.x, y, box.width - (box.width > 3 ? 1 : 0), ROW - 1);
		if (box.node && box.width >= NARROWEST_LABEL)
			drawLabel(box.node, box.x, y, box.width);
	}
	if (view.selected !== view.tree.root) {
		const [x, span] = placeOf(view.selected);

		context.globalAlpha = 1;
		context.lineWidth = 2;
		context.strokeStyle = view.dark ? "#fff" : "#111";
		context.strokeRect(x + 1, view.selected.depth * ROW - top, Math.max(span - 3, 1), ROW - 1);
	}
}

function isWithin(node, ancestor) {
	while (node.depth > ancestor.depth)
		node = node.parent;
	return node === ancestor;
}

function select(node, zoomed = view.zoomed) {
	if (!node)
		return;
	const y = node.depth * ROW;

	view.selected = node;
	view.zoomed = isWithin(node, zoomed) || isWithin(zoomed, node) ? zoomed : view.tree.root;
	element("name").textContent = nameOf(node);
	element("figures").textContent = figuresOf(node);
	layOut();
	scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, y), y + 2 * ROW - scroller.clientHeight);
	draw();
}

const zoom = (node) => select(node, node);

function drawLegend() {
	const entries = [];

	if (data.compared) {
		entries.push(["grew", changeColour(0.8)], ["same", changeColour(0)], ["shrank", changeColour(-0.8)]);
	} else {
		for (const [letter, kind] of Object.entries(KINDS)) {
			if (kindsInUse.has(letter))
				entries.push([kind.label, colour(kind, 0)]);
		}
	}
	element("legend").replaceChildren(...entries.map(([label, fill]) => {
		const item = document.createElement("li"), swatch = document.createElement("i");

		swatch.style.background = fill;
		item.append(swatch, label);
		return item;
	}));
}

function setDark(dark) {
	view.dark = dark;
	document.documentElement.classList.toggle("dark", dark);
	element("dark").setAttribute("aria-pressed", dark);
	drawLegend();
	draw();
}

function setTree(inverted, byBase) {
	Object.assign(view, { inverted, byBase, tree: new Tree(stacks, inverted, byBase) });
	element("invert").setAttribute("aria-pressed", inverted);
	element("before").setAttribute("aria-pressed", byBase);
	zoom(view.tree.root);
	search();
}

// A name matches as plain text too, since "operator()" is also an expression.
function matcher(text) {
	const plain = (name) => name.toLowerCase().includes(text.toLowerCase());

	try {
		const pattern = new RegExp(text, "i");

		return (name) => plain(name) || pattern.test(name);
	} catch {
		return plain;
	}
}

function search() {
	const text = element("search").value;

	view.search = null;
	element("matched").textContent = "";
	if (text) {
		const functions = Uint8Array.from(data.names, matcher(text));
		const found = stacks.containing(functions);
		const width = view.tree.weights.reduce((sum, weight, i) => sum + weight * found[i], 0);

		view.search = { functions, found, nodes: null };
		element("matched").textContent = width ? `${percent(width, view.tree.root.width)} match` : "No match";
	}
	draw();
}

function nextMatch(step) {
	if (!view.search)
		return;
	view.search.nodes ??= view.tree.matches(view.search.functions, view.search.found);
	const nodes = view.search.nodes, at = nodes.indexOf(view.selected);

	select(nodes[at < 0 ? 0 : (at + step + nodes.length) % nodes.length]);
}

function widestChild(node) {
	if (node.depth < view.zoomed.depth)
		return view.tree.children(node).find((child) => isWithin(view.zoomed, child));
	return view.tree.children(node).reduce((best, c) => best && best.width >= c.width ? best : c, null);
}

function back() {
	if (view.zoomed === view.tree.root) {
		element("search").value = "";
		search();
	}
	zoom(view.tree.root);
}

const KEYS = new Map(Object.entries({
	ArrowUp: () => select(view.selected.parent),
	ArrowDown: () => select(widestChild(view.selected)),
	ArrowLeft: () => select(view.tree.beside(view.selected, -1, view.zoomed)),
	ArrowRight: () => select(view.tree.beside(view.selected, 1, view.zoomed)),
	Enter: () => zoom(view.selected),
	Backspace: () => zoom(view.zoomed.parent),
	Escape: back,
	"/": () => element("search").select(),
	n: () => nextMatch(1),
	N: () => nextMatch(-1),
	i: () => setTree(!view.inverted, view.byBase),
	b: () => data.compared && setTree(view.inverted, !view.byBase),
	d: () => setDark(!view.dark),
	"?": () => element("help").showModal(),
}));

function onKey(event) {
	if (event.ctrlKey || event.metaKey || event.altKey || element("help").open)
		return;
	if (event.target === element("search")) {
		if (event.key !== "Enter" && event.key !== "Escape")
			return;
		scroller.focus();
		if (event.key === "Enter")
			nextMatch(1);
	} else if (KEYS.has(event.key) && !(event.key === "Enter" && event.target.tagName === "BUTTON")) {
		KEYS.get(event.key)();
		if (event.key.startsWith("Arrow"))
			scroller.focus();
	} else {
		return;
	}
	event.preventDefault();
}

function nodeUnder(event) {
	const depth = Math.floor((event.offsetY + scroller.scrollTop) / ROW);
	const share = Math.max(event.offsetX, 0) / scroller.clientWidth;

	return view.zoomed.width ? view.tree.at(depth, view.zoomed.left + share * view.zoomed.width) : null;
}

function onMove(event) {
	const node = nodeUnder(event), tip = element("tip");

	tip.hidden = !node;
	canvas.style.cursor = node ? "pointer" : "";
	if (!node)
		return;
	element("tip-name").textContent = nameOf(node);
	element("tip-figures").textContent = figuresOf(node);
	tip.style.left = 0;
	const below = event.clientY + 16 + tip.offsetHeight < innerHeight;

	tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4))}px`;
	tip.style.top = `${event.clientY + (below ? 16 : -8 - tip.offsetHeight)}px`;
}

function start() {
	const prefersDark = matchMedia("(prefers-color-scheme: dark)");
	const buttons = { invert: "i", before: "b", dark: "d", keys: "?" };

	data.stacks = null;
	document.title = element("title").textContent = data.title;
	element("summary").textContent = data.summary;
	element("before").hidden = !data.compared;
	setTree(false, false);
	setDark(prefersDark.matches);

	for (const [id, key] of Object.entries(buttons))
		element(id).onclick = KEYS.get(key);
	element("reset").onclick = () => zoom(view.tree.root);
	element("search").oninput = search;
	prefersDark.onchange = () => setDark(prefersDark.matches);
	document.onkeydown = onKey;
	canvas.onmousemove = onMove;
	canvas.onmouseleave = () => { element("tip").hidden = true; };
	canvas.onclick = (event) => zoom(nodeUnder(event));
	scroller.onscroll = draw;
	new ResizeObserver(() => { layOut(); draw(); }).observe(scroller);
	scroller.focus();
}

start();
