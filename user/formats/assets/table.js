// SPDX-License-Identifier: GPL-2.0-or-later
// The table of functions, with self and total amounts in the zoom.

const TABLE_PAGE = 50;
const tableBody = element("functions").tBodies[0];
const table = { order: "self", totals: null, names: [], shown: TABLE_PAGE };

// A recursive function counts once in a stack's total.
function sumFunctions({ frames, starts }, rows, values) {
	const self = new Float64Array(labels.length), total = new Float64Array(labels.length);
	const lastRow = new Int32Array(labels.length).fill(NONE);

	for (let i = 0; i < rows.length; i++) {
		const row = rows[i], value = values[row], end = starts[row + 1];

		for (let at = starts[row]; at < end; at++) {
			const name = frames[at] >> 1;

			if (lastRow[name] !== row) {
				lastRow[name] = row;
				total[name] += value;
			}
		}
		self[frames[end - 1] >> 1] += value;
	}
	return { self, total };
}

// down and up only tell memo() when the rows have changed.
function totalsOf(stacks, amounts, down, up) {
	const rows = zoomedRows(view.main), now = sumFunctions(stacks, rows, amounts.values);
	const base = sumFunctions(stacks, data.compared ? rows : [], bases);
	const names = [...labels.keys()].filter((name) => (now.total[name] || base.total[name]) && !isTask(name));

	return { now, base, names, sum: view.main.zoomed?.value ?? 0, sorted: {} };
}

// The totals of the whole are kept apart, so that they outlast a zoom.
const wholeTotals = memo(totalsOf), zoomTotals = memo(totalsOf);

// As in the text report, the largest come first, or the largest changes.
function sortedNames({ now, base, names, sorted }, order) {
	const size = (column) => now[column].map((value, name) => Math.abs(value - base[column][name]));

	if (!sorted[order] && order === "name") {
		sorted.name = names;
	} else if (!sorted[order]) {
		const first = size(order), second = size(order === "self" ? "total" : "self");

		sorted[order] = names.slice().sort((a, b) => first[b] - first[a] || second[b] - second[a] || a - b);
	}
	return sorted[order];
}

const listedNames = memo((names, found) => {
	table.shown = TABLE_PAGE;
	element("side").scrollTop = 0;
	return found ? names.filter((name) => found[name]) : names;
});

function setText(target, text) {
	if (target.textContent !== text)
		target.textContent = text;
}

function fillCell(cell, column, name) {
	const { now, base, sum } = table.totals, value = now[column][name], before = base[column][name];

	if (!data.compared)
		setText(cell, percent(value, sum));
	else
		setText(cell, differs(value, before) ? (value > before ? "+" : "−") + amount(Math.abs(value - before), true) : "0");
	cell.className = !differs(value, before) ? "zero" : !data.compared ? "" : value > before ? "grew" : "shrank";
}

function fillRow(row, name) {
	const { now, base } = table.totals;
	const note = !data.compared ? "" : !now.total[name] ? "vanished" : !base.total[name] ? "new" : "";

	fillCell(row.cells[0], "self", name);
	fillCell(row.cells[1], "total", name);
	setText(row.cells[2], tableName(name));
	row.cells[2].style.borderLeftColor = colour(KINDS[kindOf(name)]);
	row.cells[2].dataset.note = note;
	row.setAttribute("aria-selected", name === state.focus);
}

// Rows are added as the table is scrolled, since thousands would take seconds.
function fillTable() {
	const count = Math.min(table.shown, table.names.length);

	while (tableBody.rows.length > count)
		tableBody.deleteRow(-1);
	while (tableBody.rows.length < count) {
		const row = tableBody.insertRow();

		row.tabIndex = row.sectionRowIndex ? -1 : 0;
		for (let i = 0; i < 3; i++)
			row.insertCell();
	}
	[...tableBody.rows].forEach((row, i) => fillRow(row, table.names[i]));
}

function drawTable() {
	const isZoomed = state.down.length || state.up.length;

	table.totals = (isZoomed ? zoomTotals : wholeTotals)(view.stacks, view.amounts, state.down, state.up);
	table.names = listedNames(sortedNames(table.totals, table.order), search.found);
	for (const heading of element("functions").tHead.rows[0].cells) {
		const { order } = heading.dataset;

		heading.setAttribute("aria-sort", order !== table.order ? "none" : order === "name" ? "ascending" : "descending");
	}
	fillTable();
}

function functionFigures(name) {
	const { now, base, sum } = table.totals;

	return ["self", "total"].map((column) => {
		const value = now[column][name], change = data.compared ? `, ${changeOf({ value, base: base[column][name] })}` : "";

		return `${column} ${amount(value)} (${percent(value, sum)})${change}`;
	}).join(" · ");
}

function pointAtFunction(name) {
	if (name !== graph.pointed) {
		graph.pointed = name;
		drawGraph();
	}
}

// pick is called with the name of a row that is clicked, or has Enter pressed on it.
function startTable(pick) {
	const side = element("side"), nameOf = (event) => table.names[event.target.closest("tr")?.sectionRowIndex] ?? NONE;
	const STEPS = new Map([["ArrowUp", -1], ["ArrowDown", 1], ["PageUp", -15], ["PageDown", 15], ["Home", -Infinity]]);

	for (const heading of element("functions").tHead.rows[0].cells) {
		heading.firstChild.onclick = () => {
			table.order = heading.dataset.order;
			drawTable();
		};
	}
	// The last row is watched, so that a tall window fills without being scrolled.
	const watcher = new IntersectionObserver((entries) => {
		if (entries.pop().isIntersecting && table.shown < table.names.length) {
			table.shown += TABLE_PAGE;
			fillTable();
			watcher.unobserve(element("table-end"));
			watcher.observe(element("table-end"));
		}
	}, { root: side, rootMargin: "100px" });

	watcher.observe(element("table-end"));
	tableBody.onclick = (event) => nameOf(event) !== NONE && pick(nameOf(event));
	tableBody.onpointermove = (event) => {
		const name = nameOf(event);

		if (event.pointerType !== "touch" && name !== NONE) {
			showTip(event, tableName(name), functionFigures(name));
			pointAtFunction(name);
		}
	};
	tableBody.onpointerleave = () => {
		hideTip();
		pointAtFunction(NONE);
	};
	tableBody.onkeydown = (event) => {
		const { rows } = tableBody, at = event.target.sectionRowIndex;

		if (event.altKey || event.key !== "Enter" && !STEPS.has(event.key))
			return;
		if (event.key === "Enter")
			pick(nameOf(event));
		else
			rows[Math.max(0, Math.min(at + STEPS.get(event.key), rows.length - 1))].focus();
		event.preventDefault();
	};
}
