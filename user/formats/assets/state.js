// SPDX-License-Identifier: GPL-2.0-or-later
// What the user has chosen, and its form in the address. The address is
// untrusted: a part of it that does not fit the profile is left out.

const START = {
	type: data.type, // an index into data.types
	range: null,
	inverted: false,
	byBase: false,
	threads: false,
	merge: false,
	hideKernel: false,
	hideInterpreter: false,
	// A stack is shown if it starts with the one path and ends with the other.
	down: NO_PATH,
	up: NO_PATH,
	// The function whose callers and callees are shown, and the zoom in each.
	focus: NONE,
	callers: NO_PATH,
	callees: NO_PATH,
	search: "",
	pattern: false,
	table: null, // unless the user chose, it depends on the window's width
};
let state = START;

// Each switch, with its word in the address and whether this profile has a use for it.
const SWITCHES = {
	inverted: ["inverted", true],
	byBase: ["base", data.compared],
	threads: ["threads", kindsInUse.has("c")],
	merge: ["merge", hasNamesakes],
	hideKernel: ["no-kernel", kindsInUse.has("k")],
	hideInterpreter: ["no-interpreter", kindsInUse.has("r")],
	pattern: ["regex", true],
};
const PATH_WORDS = { down: "zoom", up: "inverted-zoom", callers: "callers", callees: "callees" };
const choosableTypes = data.compared ? [data.type] : [...data.types.keys()].filter((type) => !data.types[type].negative);

// A path stands as its length and its hash, since its names can run to megabytes.
function pathId(path) {
	const walk = new Walk(path.map((name) => name * 2), [0], [path.length], 1);

	return `${path.length}-${walk.hash(0, path.length).toString(36)}`;
}

function addressOf(chosen) {
	const words = new URLSearchParams();

	if (chosen.type !== START.type)
		words.set("value", data.types[chosen.type].name);
	if (chosen.range)
		words.set("time", chosen.range.map((time) => time / 1e6).join("_"));
	for (const [key, [word]] of Object.entries(SWITCHES)) {
		if (chosen[key])
			words.set(word, 1);
	}
	if (chosen.focus !== NONE)
		words.set("function", pathId([chosen.focus]));
	for (const [key, word] of Object.entries(PATH_WORDS)) {
		if (chosen[key].length)
			words.set(word, pathId(chosen[key]));
	}
	if (chosen.table !== null)
		words.set("table", Number(chosen.table));
	if (chosen.search)
		words.set("search", chosen.search);
	return `#${words}`;
}

// Gives the state, and whether the address named a frame that is not here.
function readAddress(address) {
	const words = new URLSearchParams(address.slice(1)), chosen = { ...START };
	const range = (words.get("time") ?? "").split("_").map((time) => Math.round(time * 1e6));
	let lacks = false;

	// Calls find() with the length and the hash of the path that a word holds.
	function lookUp(word, find) {
		const [length, hash] = (words.get(word) ?? "").split("-");
		const found = /^[1-9]\d*$/.test(length) ? find(Number(length), parseInt(hash, 36)) : undefined;

		lacks ||= words.has(word) && found === undefined;
		return found;
	}

	function readPath(key, walk, rows) {
		chosen[key] = lookUp(PATH_WORDS[key], (length, hash) => {
			const row = rows.find((each) => walk.length(each) >= length && walk.hash(each, length) === hash);

			return row === undefined ? row : walk.path(row, length);
		}) ?? NO_PATH;
	}

	chosen.type = choosableTypes.find((type) => data.types[type].name === words.get("value")) ?? START.type;
	if (times.count && range.length === 2 && range[0] >= 0 && range[0] < Math.min(range[1], data.span))
		chosen.range = [range[0], Math.min(range[1], data.span)];
	for (const [key, [word, applies]] of Object.entries(SWITCHES))
		chosen[key] = applies && words.has(word) && words.get(word) !== "0";
	chosen.table = words.has("table") ? words.get("table") !== "0" : null;
	chosen.search = words.get("search") ?? "";

	const stacks = stacksOf(chosen);

	readPath("down", stacks.down, everyRow);
	readPath("up", stacks.up, everyRow);
	chosen.focus = lookUp("function", (_, hash) => [...labels.keys()].find((name) =>
		joinHashes(mixLow(0, lowHashes[name]), mixHigh(0, highHashes[name])) === hash)) ?? NONE;
	if (chosen.focus !== NONE) {
		const cut = cutAt(stacks, chosen.focus), rows = cut.having(everyRow);

		readPath("callers", cut.callers, rows);
		readPath("callees", cut.callees, rows);
	}
	return [chosen, lacks];
}

function writeAddress(replaces) {
	const address = addressOf(state);

	// A sandbox may forbid this, and Safari limits its rate. The view works without it.
	try {
		history[replaces || address === (location.hash || "#") ? "replaceState" : "pushState"]({ dark: theme.chosen }, "", address);
	} catch {}
}
