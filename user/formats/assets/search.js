// SPDX-License-Identifier: GPL-2.0-or-later
// Finds the names that match the search, and the boxes that have them.

const PATTERN_TIME_LIMIT_MS = 3000;

// found has 1 for each name that matches. It is null while there is no answer,
// and problem may then say why.
const search = { found: null, problem: "", text: "", pattern: false, finished: Promise.resolve() };
const lowerLabels = memo(() => labels.map((label) => label.toLowerCase()));

// A name may be pasted with the marks that the text report, top or folded text add.
function findText(typed) {
	const text = typed.trim().toLowerCase(), wantsKernel = /(^|[ _])\[k\](_\[i\])?$/.test(text);
	const bare = text === "[k]" ? "" : text.replace(/([ _]\[[ik]\]){1,2}$/, "");

	return Uint8Array.from(lowerLabels(), (label, name) =>
		label.includes(text) || bare !== text && label.includes(bare) && (!wantsKernel || kinds[name] === "k"));
}

// This runs in a worker: a pattern can take years, and only a worker can be stopped.
function patternWorker() {
	let names;

	onmessage = ({ data: [text, given] }) => {
		names ??= given;
		postMessage("started");
		try {
			const pattern = new RegExp(text, "i");

			postMessage(Uint8Array.from(names, (name) => pattern.test(name)));
		} catch {
			postMessage("Not a valid pattern");
		}
	};
}

const workerAddress = memo(() => URL.createObjectURL(new Blob([`(${patternWorker})()`], { type: "text/javascript" })));
const matcher = { worker: null, busy: false, timer: 0 };

function stopPattern() {
	clearTimeout(matcher.timer);
	if (matcher.busy) {
		matcher.worker.onmessage = matcher.worker.onerror = null;
		matcher.worker.terminate();
		Object.assign(matcher, { worker: null, busy: false });
	}
}

// Resolves to the matches or to a problem, unless a newer search stops it first.
function findPattern(text) {
	return new Promise((resolve, reject) => {
		const names = matcher.worker ? null : labels, worker = matcher.worker ??= new Worker(workerAddress());

		matcher.busy = true;
		worker.onerror = reject;
		worker.onmessage = ({ data: answer }) => {
			matcher.busy = answer === "started";
			if (matcher.busy)
				matcher.timer = setTimeout(resolve, PATTERN_TIME_LIMIT_MS, "This pattern takes too long");
			else
				resolve(answer);
		};
		worker.postMessage([text, names]);
	}).catch(() => "Patterns are blocked here").finally(stopPattern);
}

// Calls whenFound later if the answer has to wait.
function updateSearch(whenFound) {
	if (search.text === state.search && search.pattern === state.pattern)
		return;
	stopPattern();
	Object.assign(search, { found: null, problem: "", text: state.search, pattern: state.pattern, finished: Promise.resolve() });
	if (!state.search.trim())
		return;
	if (!state.pattern) {
		search.found = findText(state.search);
		return;
	}
	search.problem = "Searching…";
	search.finished = findPattern(state.search).then((answer) => {
		Object.assign(search, typeof answer === "string" ? { problem: answer } : { found: answer, problem: "" });
		whenFound();
	});
}

// Sets hits for the rows with a match in a zoomed node, and counts the boxes that
// match and are inside no other. Their paths' hashes spare building those boxes.
function countMatches(found, zoomed, hits) {
	const { walk } = zoomed.tree, rows = rowsOf(zoomed), hashes = new Float64Array(rows.length);
	let count = 0;

	for (let at = 0; at < rows.length; at++) {
		const row = rows[at], length = walk.length(row);
		let index = Math.max(zoomed.depth - 1, 0);

		while (index < length && !found[walk.frameAt(row, index) >> 1])
			index++;
		if (index < length) {
			hits[row] = 1;
			hashes[count++] = walk.hash(row, index + 1);
		}
	}
	return hashes.subarray(0, count).sort().reduce((sum, hash, i, all) => sum + (hash !== all[i - 1]), 0);
}

const findMatches = memo((found, ...zoomed) => {
	const tops = zoomed.filter(Boolean);

	if (!found || !tops.length)
		return null;
	const matches = { hits: new Uint8Array(data.rowCount), count: 0, value: 0, base: 0, nodes: null };
	const hasFocus = Boolean(found[tops[0].tree.root.name]);

	for (const top of tops)
		matches.count += countMatches(found, top, matches.hits);
	for (const row of rowsOf(tops[0])) {
		if (hasFocus || matches.hits[row]) {
			matches.value += view.amounts.values[row];
			matches.base += bases[row];
		}
	}
	matches.count += hasFocus;
	return matches;
});
// A pane that is empty in a comparison can still have what vanished.
const matchesInView = () => findMatches(search.found, view.shown, view.panes[1]?.zoomed);

// The boxes that were counted, widest first.
function matchingNodes() {
	const matches = matchesInView();

	if (!matches || matches.nodes)
		return matches?.nodes ?? [];
	const { root } = view.shown.tree, nodes = search.found[root.name] ? [root] : [];
	const pending = [view.shown, view.panes[1]?.zoomed].filter(Boolean);

	while (pending.length) {
		const node = pending.pop();

		if (node.parent && search.found[node.name]) {
			nodes.push(node);
		} else if (rowsOf(node).some((row) => matches.hits[row])) {
			for (const child of node.tree.children(node))
				pending.push(child);
		}
	}
	return matches.nodes = nodes.sort((a, b) => b.width - a.width || b.base - a.base || a.left - b.left);
}

function matchText(selected) {
	const matches = matchesInView();

	if (!search.found)
		return search.problem;
	if (!matches?.count)
		return search.found.some((found, name) => found && (profile.used[2 * name] || profile.used[2 * name + 1])) ? "No match in this view" : "No match";
	const at = matches.nodes?.indexOf(selected) ?? -1, count = withCommas(matches.count);
	const parts = [at >= 0 ? `${withCommas(at + 1)} of ${count}` : `${count} ${matches.count === 1 ? "match" : "matches"}`];

	if (matches.value)
		parts.push(percent(matches.value, view.shown.value));
	if (data.compared)
		parts.push(changeOf(matches));
	return parts.join(" · ");
}
