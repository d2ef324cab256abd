// SPDX-License-Identifier: GPL-2.0-or-later
// Derives from the state the trees that are drawn, and the rows that count.

// Each tree holds only the rows that the zoom of its opposite keeps. So the same
// samples stay in view when the graph is inverted, or a caller is chosen.
const treeBuilders = Object.fromEntries(Object.keys(PATH_WORDS).map((key) => [key,
	memo((walk, opposite, oppositePath, rows, values, byBase, rootName) =>
		new Tree(key, walk, opposite.narrow(rows, oppositePath), values, byBase, rootName))]));

// A pane is a tree and its zoomed node, which is null if it has no samples.
function paneOf(key, oppositeKey, walks, rows, values, rootName) {
	const tree = treeBuilders[key](walks[key], walks[oppositeKey], state[oppositeKey], rows, values, state.byBase, rootName);

	return { tree, zoomed: tree.follow(state[key]) };
}

const zoomedRows = ({ zoomed }) => zoomed ? rowsOf(zoomed) : new Int32Array(0);
const rowsHaving = memo((cut, zoomed) => cut.having(zoomedRows({ zoomed })));

function deriveView() {
	const stacks = stacksOf(state), amounts = amountsOf(state.type, state.range);
	const keys = state.inverted ? ["up", "down"] : ["down", "up"];
	const main = paneOf(...keys, stacks, amounts.rows, amounts.values, NONE);
	let panes = [main];

	if (state.focus !== NONE) {
		const cut = cutAt(stacks, state.focus), rows = rowsHaving(cut, main.zoomed);

		panes = [["callees", "callers"], ["callers", "callees"]].map((pair) =>
			paneOf(...pair, cut, rows, amounts.values, state.focus));
	}
	const shown = panes[0].zoomed;

	// The table goes by main, so that it holds still while its functions are picked.
	return { stacks, amounts, main, shown, panes: shown?.width ? panes : [] };
}

let view = null;

const paneAt = (level) => view.panes[level < 0 ? 1 : 0];
const zoomedOf = (node) => view.panes.find((pane) => pane.tree === node.tree)?.zoomed;

// The rows that the zooms keep, at any time and whatever their values.
function zoomedRowsEver() {
	const { stacks } = view, rows = stacks.up.narrow(stacks.down.narrow(everyRow, state.down), state.up);

	if (state.focus === NONE)
		return rows;
	const cut = cutAt(stacks, state.focus);

	return cut.callers.narrow(cut.callees.narrow(cut.having(rows), state.callees), state.callers);
}
