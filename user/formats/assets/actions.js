// SPDX-License-Identifier: GPL-2.0-or-later
// What the user can do: each action changes the state or the selection.

const NO_FOCUS = { focus: NONE, callers: NO_PATH, callees: NO_PATH };
const NO_ZOOM = { ...NO_FOCUS, down: NO_PATH, up: NO_PATH };

// Each change is a step for Back, unless it replaces the last one.
function change(changes, replaces = false) {
	state = { ...state, ...changes };
	writeAddress(replaces);
	element("notice").hidden = true;
	render();
}

function select(node) {
	if (!node)
		return;
	// Both panes have the root, and the one of the callees draws it.
	graph.selected = node.depth ? node : view.panes[0].tree.root;
	hideTip();
	placeGraph();
	scrollToSelected();
	drawGraph();
	drawStatus();
}

function zoom(node) {
	if (!node)
		return;
	const { key } = node.tree;

	if (node.depth) {
		// What only one profile of a comparison has is drawn by that one's widths.
		change({ [key]: pathOf(node), byBase: node.width ? state.byBase : !state.byBase });
	} else if (state.focus !== NONE) {
		change({ callers: NO_PATH, callees: NO_PATH });
	} else {
		change(state[key].length ? { [key]: NO_PATH } : NO_ZOOM);
	}
}

function zoomOut() {
	const tree = graph.selected?.tree ?? view.main.tree, zoomed = tree.follow(state[tree.key]);

	if (zoomed?.depth)
		change({ [tree.key]: pathOf(zoomed.parent) });
	else
		change(state.focus === NONE ? NO_ZOOM : NO_FOCUS);
}

// Undoes one thing at a time.
function stepBack() {
	if (state.focus !== NONE)
		change(NO_FOCUS);
	else if (state.down.length || state.up.length)
		change(NO_ZOOM);
	else
		change(state.range ? { range: null } : { search: "" });
	if (graph.selected !== view.shown)
		select(view.panes[0]?.zoomed);
}

// Picking the same function again goes back to the graph.
function focusOn(name) {
	change(name === state.focus ? NO_FOCUS : { ...NO_FOCUS, focus: name });
	showWhatVanished();
}

function showWhatVanished() {
	if (data.compared && !view.panes.length && (view.shown?.value || view.shown?.base))
		change({ byBase: !state.byBase }, true);
}

const canFocus = (node) => Boolean(node) && node.name !== NONE && !isTask(node.name);

// A zoom that goes through the function would leave it one caller, so only the
// process and the thread stay of that.
function focusOnSelected() {
	if (!canFocus(graph.selected))
		return;
	const { name } = graph.selected, tasks = state.down.filter(isTask);

	if (name === state.focus || !state.down.includes(name) && !state.up.includes(name)) {
		focusOn(name);
	} else {
		change({ ...NO_ZOOM, focus: name, down: tasks.length ? tasks : NO_PATH });
		showWhatVanished();
	}
}

// The zoom stays, as far as the frames that are then shown allow.
function toggleFrames(key) {
	if (!SWITCHES[key][1])
		return;
	const next = { ...state, [key]: !state[key] }, before = view.stacks, after = stacksOf(next);
	const keepsFocus = state.focus !== NONE && cutAt(after, state.focus).having(everyRow).length;

	change({
		...next, ...NO_FOCUS,
		focus: keepsFocus ? state.focus : NONE,
		down: carryPath(state.down, before.down, after.down),
		up: carryPath(state.up, before.up, after.up),
	});
}

async function nextMatch(step) {
	await search.finished;
	if (matchesInView()?.count)
		showWhatVanished();
	const nodes = matchingNodes(), at = nodes.indexOf(graph.selected);

	select(nodes[at < 0 ? (step > 0 ? 0 : nodes.length - 1) : (at + step + nodes.length) % nodes.length]);
}

// step is 1 for down the screen and -1 for up.
function moveVertically(step) {
	const node = graph.selected;

	if (!node)
		return;
	if (node.depth && step !== node.tree.direction) {
		select(node.parent);
		return;
	}
	const pane = paneAt(levelOf(node) + step), from = node.depth ? node : pane?.tree.root;
	const children = pane?.tree.children(from) ?? [];

	if (pane && from.depth < pane.zoomed.depth)
		select(children.find((child) => isWithin(pane.zoomed, child)));
	else
		select(children.reduce((best, child) => best && best.width >= child.width ? best : child, null));
}

function moveSideways(step) {
	const node = graph.selected;

	select(node?.tree.beside(node, step, zoomedOf(node)));
}

function nextValue() {
	change({ type: choosableTypes[(choosableTypes.indexOf(state.type) + 1) % choosableTypes.length] });
}

function setDark(chosen) {
	theme.chosen = chosen;
	theme.dark = chosen ?? prefersDark.matches;
	theme.cache.clear();
	document.documentElement.classList.toggle("dark", theme.dark);
}

function toggleDark() {
	setDark(!theme.dark);
	change({}, true);
}
