// SPDX-License-Identifier: GPL-2.0-or-later
// Brings the page into line with the state.

const prefersDark = matchMedia("(prefers-color-scheme: dark)"), isWide = matchMedia("(min-width: 900px)");
const showsTable = () => data.rowCount > 0 && (state.table ?? isWide.matches);

function make(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);

	made.append(...children);
	return made;
}

// What narrows the view, each as a text and the change that undoes it.
function activeFilters() {
	return [
		state.range && [rangeText(state.range), { range: null }],
		state.down.length && [`under ${lastLabel(state.down)}`, { down: NO_PATH }],
		state.up.length && [`ending in ${state.up.map((name) => labels[name]).join(" ← ")}`, { up: NO_PATH }],
		state.focus !== NONE && [`callers and callees of ${labels[state.focus]}`, NO_FOCUS],
	].filter(Boolean);
}

// The arguments only tell memo() when to draw again.
const drawFilters = memo(() => {
	const chips = activeFilters().map(([text, undo]) => make("button", {
		title: `Remove: ${text}`,
		onclick() {
			change(undo);
			scroller.focus();
		},
	}, make("span", {}, text)));

	element("filters").replaceChildren(...chips);
	element("hint").hidden = chips.length > 0 || !data.rowCount;
});

const drawLegend = memo(() => {
	element("legend").replaceChildren(...legendEntries().map(([word, fill]) =>
		make("li", {}, make("i", { style: `background: ${fill}` }), word)));
});

function drawStatus() {
	const node = graph.selected, hasMatches = Boolean(matchesInView()?.count);

	setText(element("name"), node ? labelOf(node) : "");
	setText(element("figures"), node ? figuresOf(node) : "");
	element("focus").hidden = !canFocus(node) || node.name === state.focus;
	setText(element("matched"), matchText(node));
	element("previous").disabled = element("next").disabled = !hasMatches;
}

function drawControls() {
	const pressed = { ...state, table: showsTable(), dark: theme.dark };

	for (const key of [...Object.keys(SWITCHES), "table", "dark"])
		element(key).setAttribute("aria-pressed", pressed[key]);
	if (element("search").value !== state.search)
		element("search").value = state.search;
	element("value").value = state.type;
	setText(element("summary"), data.types[state.type].summary);
	element("reset").disabled = !state.down.length && !state.up.length && state.focus === NONE;
	element("save-svg").disabled = !view.panes.length;
	element("side").hidden = !showsTable();
	element("empty").hidden = view.panes.length > 0;
	setText(element("empty"), view.panes.length ? "" : emptyText());
	drawFilters(state.range, state.down, state.up, state.focus);
	drawLegend(theme.dark, state.threads);
}

// The graph comes last: it asks for sizes, which makes the browser lay out the page.
function render() {
	const before = view;

	view = deriveView();
	updateSearch(render);
	const moved = view.panes.some((pane, i) => pane.zoomed !== before?.panes[i]?.zoomed);
	// A zoom among the callers keeps their tree, and builds that of the callees anew.
	const inCallers = state.callers.length > 0 && view.panes[1]?.tree === before?.panes[1]?.tree;

	if (moved || !view.panes.length)
		graph.selected = view.panes[Number(inCallers)]?.zoomed ?? null;
	hideTip();
	drawControls();
	drawStatus();
	if (showsTable())
		drawTable();
	if (times.count)
		drawStrip();
	placeGraph();
	if (moved)
		scrollToZoom();
	drawGraph();
}
