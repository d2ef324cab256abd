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
	const names = lowerLabels(), found = new Uint8Array(names.length);

	for (let name = 0; name < names.length; name++)
		found[name] = names[name].includes(text) || bare !== text && names[name].includes(bare) && (!wantsKernel || kinds[name] === "k");
	return found;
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

// Sets hits, for the rows with a match in a zoomed node, to the depth of the first.
// Counts the boxes that match and are inside no other, by their paths' hashes,
// which spares building those boxes.
function countMatches(found, zoomed, hits) {
	const { frames, from, to, step, bias } = zoomed.tree.walk, rows = rowsOf(zoomed);
	const mask = 2 ** Math.ceil(Math.log2(2 * rows.length + 1)) - 1, seen = new Int32Array(2 * mask + 2);
	const skipped = Math.max(zoomed.depth - 1, 0);
	const inZoom = new Uint8Array(data.rowCount);
	let count = 0;

	for (let at = 0; at < rows.length; at++)
		inZoom[rows[at]] = 1;
	// In their own order, the rows' frames lie one after another in memory.
	for (let row = 0; row < inZoom.length; row++) {
		if (!inZoom[row])
			continue;
		const first = from[row] + bias + skipped * step, end = to[row] + bias;
		let match = first, low = 0, high = 0;

		while (match !== end && !found[frames[match] >> 1])
			match += step;
		if (match === end)
			continue;
		hits[row] = skipped + (match - first) * step + 1;
		for (let at = first; at !== match + step; at += step) {
			low = mixLow(low, lowHashes[frames[at] >> 1]);
			high = mixHigh(high, highHashes[frames[at] >> 1]);
		}
		// seen is a hash table of pairs, in which an empty one ends in 0.
		let slot = 2 * (low >>> 8 & mask);

		high |= 1;
		while (seen[slot + 1] && (seen[slot] !== low || seen[slot + 1] !== high))
			slot = slot + 2 & 2 * mask;
		count += seen[slot + 1] ? 0 : 1;
		seen[slot] = low;
		seen[slot + 1] = high;
	}
	return count;
}

function sumHits(rows, values, hits) {
	let sum = 0;

	for (let at = 0; at < rows.length; at++)
		sum += !hits || hits[rows[at]] ? values[rows[at]] : 0;
	return sum;
}

const findMatches = memo((found, ...zoomed) => {
	const tops = zoomed.filter(Boolean);

	if (!found || !tops.length)
		return null;
	const hits = tops.map(() => new Int32Array(data.rowCount)), rows = rowsOf(tops[0]);
	const count = tops.reduce((sum, top, i) => sum + countMatches(found, top, hits[i]), 0);
	const hasFocus = Boolean(found[tops[0].tree.root.name]);
	const counted = hasFocus ? null : hits[1]?.map((hit, row) => hit | hits[0][row]) ?? hits[0];

	return {
		hitsIn: (tree) => hits[tree === tops[0].tree ? 0 : 1],
		count: count + hasFocus,
		value: sumHits(rows, view.amounts.values, counted),
		base: data.compared ? sumHits(rows, bases, counted) : 0,
		nodes: null,
	};
}, KEPT_ZOOMS);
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
		const node = pending.pop(), hits = matches.hitsIn(node.tree);

		if (node.parent && search.found[node.name]) {
			nodes.push(node);
		} else if (rowsOf(node).some((row) => hits[row])) {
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
