// SPDX-License-Identifier: GPL-2.0-or-later
// Connects the keys, the buttons and the pointer to the actions, and starts the page.

const BUTTONS = {
	inverted: () => change({ ...NO_FOCUS, inverted: !state.inverted }),
	byBase: () => data.compared && change({ byBase: !state.byBase }),
	threads: () => toggleFrames("threads"),
	merge: () => toggleFrames("merge"),
	hideKernel: () => toggleFrames("hideKernel"),
	hideInterpreter: () => toggleFrames("hideInterpreter"),
	pattern: () => change({ pattern: !state.pattern }),
	table: () => change({ table: !showsTable() }),
	previous: () => nextMatch(-1),
	next: () => nextMatch(1),
	reset: () => change(NO_ZOOM),
	focus: focusOnSelected,
	dark: toggleDark,
	keys: () => element("help").showModal(),
	options: () => element("options").setAttribute("aria-expanded", document.body.classList.toggle("options")),
	"save-pprof": savePprof,
	"save-svg": saveSvg,
};

const KEYS = new Map(Object.entries({
	ArrowUp: () => moveVertically(-1),
	ArrowDown: () => moveVertically(1),
	ArrowLeft: () => moveSideways(-1),
	ArrowRight: () => moveSideways(1),
	Enter: () => zoom(graph.selected),
	Backspace: zoomOut,
	Escape: stepBack,
	"/": () => element("search").select(),
	".": BUTTONS.pattern,
	n: BUTTONS.next,
	N: BUTTONS.previous,
	c: BUTTONS.focus,
	f: BUTTONS.table,
	i: BUTTONS.inverted,
	b: BUTTONS.byBase,
	t: BUTTONS.threads,
	m: BUTTONS.merge,
	k: BUTTONS.hideKernel,
	s: BUTTONS.hideInterpreter,
	v: nextValue,
	d: BUTTONS.dark,
	"?": BUTTONS.keys,
}));

// pointer is "" after a key. isTyping is whether the last change was to the search's text.
const input = { pointer: "", isTyping: false };

function onKey(event) {
	const { key, target } = event;

	input.pointer = "";
	if (event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey || element("help").open)
		return;
	if (target === element("search")) {
		if (key !== "Enter" && key !== "Escape")
			return;
		scroller.focus();
		if (key === "Enter")
			nextMatch(event.shiftKey ? -1 : 1);
	} else if (KEYS.has(key) && target.tagName !== "SELECT" && !(key === "Enter" && target.tagName === "BUTTON")) {
		KEYS.get(key)();
		// A button that the key has disabled or removed must not keep the focus.
		if (key.startsWith("Arrow") || target.disabled || !target.isConnected)
			scroller.focus();
	} else {
		return;
	}
	event.preventDefault();
}

// A control that was clicked gives the keys back to the graph.
function releaseFocus({ target }) {
	if (input.pointer && !element("help").open && target.closest("button, select"))
		(target.id === "pattern" && input.pointer !== "touch" ? element("search") : scroller).focus({ preventScroll: true });
}

// A finger cannot hover, so its first tap shows the figures and its second zooms.
function onGraphClick(event) {
	const node = nodeAt(event);

	if (input.pointer === "touch" && node !== graph.selected) {
		select(node);
		return;
	}
	zoom(node);
	if (input.pointer !== "touch")
		pointAtGraph(event);
}

function followAddress() {
	let lacks;

	[state, lacks] = readAddress(location.hash);
	input.isTyping = false;
	element("notice").hidden = !lacks;
	render();
}

function connectControls() {
	for (const [id, action] of Object.entries(BUTTONS))
		element(id).onclick = action;
	element("value").onchange = (event) => {
		change({ type: Number(event.target.value) });
		releaseFocus(event);
	};
	// All that is typed at once is one step for Back.
	element("search").oninput = (event) => {
		change({ search: event.target.value }, input.isTyping);
		input.isTyping = true;
	};
	element("search").onblur = () => { input.isTyping = false; };
	element("help").onclose = () => input.pointer && scroller.focus();
	document.onkeydown = onKey;
	document.addEventListener("pointerdown", (event) => { input.pointer = event.pointerType; }, true);
	document.onclick = (event) => event.target.closest("select") || releaseFocus(event);
	canvas.onpointermove = (event) => event.pointerType !== "touch" && pointAtGraph(event);
	canvas.onpointerleave = hideTip;
	canvas.onclick = onGraphClick;
	startTable(focusOn);
	startStrip((range, replaces) => change({ range }, replaces));
}

// A scroll or a size that render() has already drawn is not drawn again.
function watchWindow() {
	new ResizeObserver(() => {
		if (times.count)
			drawStrip();
		placeGraph();
		drawGraphIfMoved();
	}).observe(scroller);
	scroller.onscroll = drawGraphIfMoved;
	scroller.addEventListener("wheel", hideTip, { passive: true });
	isWide.onchange = render;
	prefersDark.onchange = () => {
		setDark(null);
		render();
	};
	onpopstate = followAddress;
}

function start() {
	document.title = element("title").textContent = element("title").title = pageTitle();
	for (const [key, [, applies]] of Object.entries(SWITCHES))
		element(key).hidden = !applies;
	element("value").append(...choosableTypes.map((type) => new Option(data.types[type].name, type)));
	element("value").hidden = choosableTypes.length < 2;
	element("timeline").hidden = !times.count;
	document.body.classList.toggle("compared", data.compared);
	document.body.classList.toggle("no-samples", !data.rowCount);
	setDark(history.state?.dark ?? null);
	followAddress();
	connectControls();
	watchWindow();
	scroller.focus();
}

start();
