// SPDX-License-Identifier: GPL-2.0-or-later
// Stacks without the frames that are hidden, and ways to walk along them.

// A path is a list of names. An empty one is always this, so that memo() knows it.
const NO_PATH = [];

// Reads each row from the boundary from[row] to the boundary to[row], towards
// the leaf if step is 1 and towards the root if it is -1.
class Walk {
	constructor(frames, from, to, step) {
		Object.assign(this, { frames, from, to, step, bias: step < 0 ? -1 : 0 });
	}

	length(row) {
		return (this.to[row] - this.from[row]) * this.step;
	}

	frameAt(row, index) {
		return this.frames[this.from[row] + this.bias + index * this.step];
	}

	nameAt(row, index) {
		return index < this.length(row) ? this.frameAt(row, index) >> 1 : NONE;
	}

	path(row, length) {
		return Array.from({ length }, (_, index) => this.nameAt(row, index));
	}

	hash(row, length) {
		let low = 0, high = 0;

		for (let index = 0; index < length; index++) {
			const name = this.frameAt(row, index) >> 1;

			low = mixLow(low, lowHashes[name]);
			high = mixHigh(high, highHashes[name]);
		}
		return joinHashes(low, high);
	}

	// How many names at the start of a path a row has.
	shared(row, path) {
		let index = 0;

		while (index < path.length && this.nameAt(row, index) === path[index])
			index++;
		return index;
	}

	// The rows that start with a path.
	narrow(rows, path) {
		return path.length ? rows.filter((row) => this.shared(row, path) === path.length) : rows;
	}
}

function withWalks({ frames, starts }) {
	const ends = starts.subarray(1);

	return { frames, starts, down: new Walk(frames, starts, ends, 1), up: new Walk(frames, ends, starts, -1) };
}

// Gives what each name becomes, or NONE if it is hidden.
function renaming(threads, merge, hideKernel) {
	return Int32Array.from(kinds, (kind, name) => {
		if (kind === "c" && !threads || kind === "k" && hideKernel)
			return NONE;
		return merge ? merged.get(name) ?? name : name;
	});
}

// The time of a hidden frame goes to the nearest caller that is shown.
function hideFrames(shown, hideInterpreter) {
	const frames = new Int32Array(data.frameCount), starts = new Int32Array(data.rowCount + 1);
	const isScript = Uint8Array.from(kinds, (kind) => kind === "s" || kind === "j");
	const isInterpreter = Uint8Array.from(kinds, (kind) => kind === "r");

	for (let row = 0, end = 0; row < data.rowCount; row++) {
		const first = profile.starts[row], last = profile.starts[row + 1];
		let hides = false;

		// A stack with no script frame would be left with nothing to explain it.
		for (let at = first; hideInterpreter && !hides && at < last; at++)
			hides = isScript[profile.frames[at] >> 1];
		for (let at = first; at < last; at++) {
			const frame = profile.frames[at], name = frame >> 1;

			if (shown[name] !== NONE && !(hides && isInterpreter[name]))
				frames[end++] = shown[name] * 2 + (frame & 1);
		}
		if (end === starts[row] || isTask(frames[end - 1] >> 1))
			frames[end++] = ONLY_KERNEL * 2;
		starts[row + 1] = end;
	}
	return { frames, starts };
}

const shapeStacks = memo((threads, merge, hideKernel, hideInterpreter) => {
	const changes = !threads && kindsInUse.has("c") || merge || hideKernel || hideInterpreter;

	return withWalks(changes ? hideFrames(renaming(threads, merge, hideKernel), hideInterpreter) : profile);
});
const stacksOf = (state) => shapeStacks(state.threads, state.merge, state.hideKernel, state.hideInterpreter);

// Cuts each stack at the outermost call of a function, so that it counts once.
const cutAt = memo(({ frames, starts }, name) => {
	const cuts = new Int32Array(data.rowCount).fill(NONE);

	for (let row = 0; row < data.rowCount; row++) {
		for (let at = starts[row]; at < starts[row + 1] && cuts[row] === NONE; at++) {
			if (frames[at] >> 1 === name)
				cuts[row] = at;
		}
	}
	return {
		having: (rows) => rows.filter((row) => cuts[row] !== NONE),
		callers: new Walk(frames, cuts, starts, -1),
		callees: new Walk(frames, cuts.map((at) => at + 1), starts.subarray(1), 1),
	};
});

// Gives the path that comes closest to another, once other frames are shown: as
// much of it as its stacks still have in common.
function carryPath(path, before, after) {
	const rows = before.narrow(everyRow, path), alike = (name) => merged.get(name) ?? name;

	if (!path.length || !rows.length)
		return NO_PATH;
	const common = after.path(rows[0], after.length(rows[0])), wanted = path.map(alike);
	let length = 0, next = 0;

	for (const row of rows)
		common.length = after.shared(row, common);
	common.forEach((name, index) => {
		const at = wanted.indexOf(alike(name), next);

		if (at >= 0)
			[next, length] = [at + 1, index + 1];
	});
	return length ? common.slice(0, length) : NO_PATH;
}
