// SPDX-License-Identifier: GPL-2.0-or-later
// The strip of activity over time, on which a range is picked.

const STRIP_HEIGHT = 36, NARROWEST_BAR = 4;
const stripCanvas = element("strip");
// bar is the microseconds in one. anchor is the bar at which a drag began, and
// dragged the range so far.
const strip = { bar: 1, count: 0, anchor: NONE, dragged: null };

// A bar is a round number of the steps that flame_times.c put the samples in.
function barLength(width) {
	for (let power = 1; ; power *= 10) {
		const bar = [1, 2, 5].map((digit) => digit * power).find((each) =>
			each % data.step === 0 && data.span / each <= Math.max(width / NARROWEST_BAR, 1));

		if (bar)
			return bar;
	}
}

// A wait is spread over the bars that it lasted.
function sumBars(type, bar, rows) {
	const sums = new Float64Array(Math.ceil(data.span / bar)), kept = new Uint8Array(data.rowCount);

	for (const row of rows)
		kept[row] = 1;
	for (let time = 0; time < times.count; time++) {
		const begin = times.begins[time], end = times.ends[time], value = times.values[type][time];
		let at = Math.floor(begin / bar);

		if (!kept[times.rows[time]])
			continue;
		if (begin === end || !isLength(type))
			sums[at] += value;
		for (; begin < end && isLength(type) && at * bar < end; at++)
			sums[at] += value * (Math.min(end, (at + 1) * bar) - Math.max(begin, at * bar)) / (end - begin);
	}
	return sums;
}

const wholeBars = memo((type, bar) => sumBars(type, bar, everyRow));
// The other arguments only tell memo() when the rows have changed.
const zoomBars = memo((type, bar) => sumBars(type, bar, zoomedRowsEver()));
const barsInZoom = () => zoomBars(state.type, strip.bar, view.stacks, state.down, state.up, state.focus, state.callers, state.callees);
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

const untimedNote = memo((type) => {
	const all = sumOf(profile.values[type]), untimed = all - sumOf(times.values[type]);

	return untimed > 0 ? `; ${percent(untimed, all)} has no time, and is in no range` : "";
});

function drawStrip() {
	const width = element("timeline").clientWidth, pen = prepareCanvas(stripCanvas, width, STRIP_HEIGHT);
	const range = strip.dragged ?? state.range, scale = width / data.span, bar = strip.bar = barLength(width);
	const whole = wholeBars(state.type, bar), highest = Math.max(...whole) || 1;
	const accent = theme.dark ? "#6b9be8" : "#4c80dc";

	strip.count = whole.length;
	for (const [sums, fill] of [[whole, crowdColour()], [barsInZoom(), accent]]) {
		pen.fillStyle = fill;
		sums.forEach((sum, at) => {
			const height = sum && Math.max(sum / highest * (STRIP_HEIGHT - 2), 1), x = Math.round(at * bar * scale);

			pen.fillRect(x, STRIP_HEIGHT - height, Math.round((at + 1) * bar * scale) - x - 1, height);
		});
	}
	if (range) {
		const [left, right] = range.map((time) => Math.round(time * scale));

		pen.fillStyle = `${pageColour()}b0`;
		pen.fillRect(0, 0, left, STRIP_HEIGHT);
		pen.fillRect(right, 0, width - right, STRIP_HEIGHT);
		pen.strokeStyle = inkColour();
		pen.strokeRect(left + 0.5, 0.5, right - left - 1, STRIP_HEIGHT - 1);
	}
	setText(element("strip-start"), timeText(0));
	setText(element("strip-end"), timeText(data.span));
	setText(element("strip-range"), range ? rangeText(range) + untimedNote(state.type) : "Drag to pick a range of time");
}

const clampBar = (at) => Math.max(0, Math.min(at, strip.count - 1));
const rangeOfBars = (one, other) => [Math.min(one, other) * strip.bar, Math.min((Math.max(one, other) + 1) * strip.bar, data.span)];

// The arrows move the range, and with Shift they move its end.
function rangeAfterKey(step, resizes) {
	if (!state.range)
		return rangeOfBars(0, Math.ceil(strip.count / 10) - 1);
	const first = Math.floor(state.range[0] / strip.bar), last = Math.ceil(state.range[1] / strip.bar) - 1;

	if (resizes)
		return rangeOfBars(first, Math.max(first, clampBar(last + step)));
	const shift = Math.max(-first, Math.min(step, strip.count - 1 - last));

	return rangeOfBars(first + shift, last + shift);
}

// pick is called with a range or null, and whether it only adjusts the last one.
function startStrip(pick) {
	function barAt({ clientX }) {
		const { left, width } = stripCanvas.getBoundingClientRect();

		return clampBar(Math.floor((clientX - left) / width * data.span / strip.bar));
	}

	function endDrag() {
		Object.assign(strip, { anchor: NONE, dragged: null });
		drawStrip();
	}

	stripCanvas.onpointerdown = (event) => {
		if (event.button)
			return;
		strip.anchor = barAt(event);
		stripCanvas.setPointerCapture(event.pointerId);
		hideTip();
	};
	stripCanvas.onpointermove = (event) => {
		const at = barAt(event);

		if (strip.anchor === NONE) {
			showTip(event, rangeText(rangeOfBars(at, at)), amount(barsInZoom()[at]));
		} else if (strip.dragged || at !== strip.anchor) {
			strip.dragged = rangeOfBars(strip.anchor, at);
			drawStrip();
		}
	};
	// A click clears the range, or else picks one bar.
	stripCanvas.onpointerup = () => {
		if (strip.anchor === NONE)
			return;
		pick(strip.dragged ?? (state.range ? null : rangeOfBars(strip.anchor, strip.anchor)), false);
		endDrag();
	};
	stripCanvas.onpointercancel = endDrag;
	stripCanvas.onpointerleave = hideTip;
	stripCanvas.onkeydown = (event) => {
		if (event.altKey || event.key !== "ArrowLeft" && event.key !== "ArrowRight")
			return;
		pick(rangeAfterKey(event.key === "ArrowLeft" ? -1 : 1, event.shiftKey), Boolean(state.range));
		event.preventDefault();
	};
}
