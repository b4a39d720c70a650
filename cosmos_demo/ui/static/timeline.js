// The clip's length as a track: the range to ask about, and the events that were found.

const [from, to] = [part("from"), part("to")];
const SHORTEST_RANGE = 0.2;
let length = 1;
let shownRange = "";

function place(node, start, end) {
  node.style.left = `${(100 * start) / length}%`;
  node.style.width = `${(100 * (Math.min(end, length) - start)) / length}%`;
  return node;
}

function range() {
  return { start: from.valueAsNumber, end: to.value === to.max ? null : to.valueAsNumber };
}

function drawRange() {
  const { start, end } = range();
  const whole = !start && end === null;
  place(part("picked"), start, end ?? length);
  setText(part("range"), whole ? "Drag the ends to pick a range" : `${clock(start)} to ${clock(end ?? length)}`);
  part("whole").hidden = whole;
}

function drawMark({ start, end, caption }) {
  const mark = place(copyOf("mark"), start, end);
  Object.assign(mark, { title: caption, ariaLabel: caption || clock(start), onclick: () => seekTo(start) });
  return mark;
}

function drawMoment({ start, end, caption, outside }) {
  const row = copyOf("moment");
  setText(part("when", row), end > start ? `${clock(start)} – ${clock(end)}` : clock(start));
  setText(part("what", row), caption);
  setText(part("badge", row), outside && `outside the ${end > length ? "clip" : "range"}`);
  Object.assign(row.firstElementChild, { disabled: start > length, onclick: () => seekTo(start) });
  return row;
}

drawOnChange(({ clip, duration, start, end, moments = [], scanned, gaps }) => {
  part("timeline").hidden = !duration;
  if (!duration) return;
  length = duration;
  // Not at every update, which would pull a handle out of the user's hand.
  const newRange = `${clip} ${duration} ${start} ${end}`;
  if (shownRange !== newRange) {
    shownRange = newRange;
    from.max = to.max = Math.ceil(duration * 10) / 10;
    [from.value, to.value] = [start, end ?? to.max];
    drawRange();
  }
  setText(part("heading"), moments.length ? `${moments.length} event${moments.length > 1 ? "s" : ""}` : "Timeline");
  place(part("scanned"), ...(scanned ?? [0, 0]));
  drawList(
    part("marks"),
    moments.filter((each) => each.start <= length),
    drawMark,
  );
  drawList(part("moments"), moments, drawMoment);
  part("offer").hidden = !gaps;
  setText(part("gaps"), gaps);
});

for (const handle of [from, to]) {
  handle.oninput = () => {
    if (handle === from) from.value = Math.min(from.valueAsNumber, to.valueAsNumber - SHORTEST_RANGE);
    else to.value = Math.max(to.valueAsNumber, from.valueAsNumber + SHORTEST_RANGE);
    drawRange();
    seekTo(handle.valueAsNumber);
  };
  handle.onchange = () => trigger("select", range());
}
part("whole").onclick = () => {
  [from.value, to.value] = [0, to.max];
  drawRange();
  trigger("select", range());
};
part("scan").onclick = ({ detail: clicks }) => clicks > 1 || trigger("submit", { action: "scan" });
