// SPDX-License-Identifier: GPL-2.0-or-later
// Amounts, shares and times, as people read them.

const UNITS = new Map(Object.entries({
	nanoseconds: [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
	microseconds: [[1e6, "s"], [1e3, "ms"], [1, "µs"]],
	milliseconds: [[1e3, "s"], [1, "ms"]],
	thousandths: [[1e3, "samples"]],
	bytes: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
}));

// toLocaleString() takes milliseconds to load its tables.
const withCommas = (number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");

// If short, a plain count has no word after it.
function amount(value, short = false) {
	const { name, unit } = data.types[state.type], scales = UNITS.get(unit);

	if (!scales)
		return withCommas(value) + (short ? "" : ` ${unit === "count" ? name : unit}`);
	const [size, suffix] = scales.find(([each]) => value >= each) ?? scales[scales.length - 1];

	return `${Number((value / size).toFixed(2))} ${suffix}`;
}

const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
// A scaled base has rounding errors.
const differs = (value, base) => Math.abs(value - base) > base * 1e-9;

function changeOf({ value, base }) {
	if (!differs(value, base))
		return "unchanged";
	if (!base)
		return "new";
	if (!value)
		return `vanished, was ${amount(base)}`;
	return `${value > base ? "grew" : "shrank"} ${percent(Math.abs(value - base), base)} from ${amount(base)}`;
}

const lastLabel = (path) => labels[path[path.length - 1]];

function labelOf(node) {
	if (node.name !== NONE)
		return labels[node.name];
	if (state.inverted && state.down.length)
		return `all under ${lastLabel(state.down)}`;
	return !state.inverted && state.up.length ? `all that ends in ${labels[state.up[0]]}` : "all";
}

function figuresOf(node) {
	const all = view.amounts.total, zoomed = zoomedOf(node);
	const whole = zoomed && node.depth >= zoomed.depth ? zoomed.value : all;
	let share = percent(node.value, whole);

	if (whole !== all)
		share += ` of the zoom, ${percent(node.value, all)} of all`;
	else if (view.shown && view.shown.value !== all)
		share += " of all";
	const parts = [`${amount(node.value)} (${share})`];

	node.tree.children(node);
	if (node.self && node.tree.walk.step > 0)
		parts.push(`self ${amount(node.self)} (${percent(node.self, whole)})`);
	if (data.compared)
		parts.push(changeOf(node));
	if (node.name !== NONE)
		parts.push(KINDS[kindOf(node.name)].label + ["", "", ", inlined", ", partly inlined"][node.calls]);
	return parts.join(" · ");
}

// Such as "2026-12-31T06:40:00.000Z", for microseconds after the profile's start.
const isoTime = (time) => new Date((data.start + time) / 1000).toISOString();

// A time on the strip: of day if the strip is long, else from its start.
function timeText(time) {
	if (data.span > 600e6 && data.start)
		return `${isoTime(time).slice(data.span > 86400e6 ? 0 : 11, 19).replace("T", " ")} UTC`;
	return `${time / 1e6} s`;
}

const rangeText = (range) => range.map(timeText).join(" to ");

const isLost = (row) => labels[profile.frames[profile.starts[row + 1] - 1] >> 1].startsWith("[lost");

// The name of the process that has all of these rows but the lost ones, or "".
function soleProcess(rows) {
	const names = new Set();

	for (let at = 0; at < rows.length && names.size < 2; at++) {
		const name = profile.frames[profile.starts[rows[at]]] >> 1;

		if (!isLost(rows[at]))
			names.add(kinds[name] === "p" ? data.names[name] : "");
	}
	return names.size === 1 ? [...names][0] : "";
}

function pageTitle() {
	const subject = [soleProcess(everyRow), data.host].filter(Boolean).join(" on ") || "ehprof";

	return data.title || subject + (data.start ? `, ${isoTime(0).slice(0, 19).replace("T", " ")} UTC` : "");
}

// What a thread does to get into a profile, by the profile's last value.
const DEEDS = new Map(Object.entries({
	samples: "ran", cpu: "ran", wall: "existed", off_cpu: "waited", delay: "waited for a lock", inuse_space: "allocated memory",
}));

// Why there is no box to draw.
function emptyText() {
	const { name } = data.types[state.type];

	if (!data.rowCount) {
		const deed = DEEDS.get(data.types[data.types.length - 1].name) ?? "caused this event";

		return [`This profile has no samples. Nothing that was profiled ${deed} in that time, or the process had already exited.`, ...data.comments].join("\n");
	}
	if (!view.amounts.rows.length)
		return state.range ? "No sample was taken in this range of time." : `No sample has any ${name}. Choose another value.`;
	if (!view.shown?.value && !view.shown?.base)
		return `The zoom has no ${name}${state.range ? " in this range of time" : ""}. Reset it to see the rest.`;
	return state.byBase ? "All of this is new. Turn off “Base widths” to see it." : "All of this vanished. “Base widths” shows it.";
}
