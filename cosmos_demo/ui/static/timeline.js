// The clip's length as a track: where the player is, the range to ask about, and one turn's events.

const [timeline, from, to] = [part("timeline"), part("from"), part("to")];
const SHORTEST_RANGE = 0.2;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const PIXELS_A_TICK = 64;
const LONGEST_QUOTE = 60;
let clip = {};
let shownRange = "";
let shownTurn;
let scan = { question: "", isWorking: false };

const percent = (seconds) => `${(100 * Math.min(seconds, clip.duration)) / clip.duration}%`;
const between = (start, end) => (end > start ? `${clock(start)} to ${clock(end)}` : clock(start));

function place(node, start, end) {
  node.style.left = percent(start);
  node.style.width = percent(Math.min(end, clip.duration) - start);
  return node;
}

function range() {
  if (!clip.duration) return null;
  return { id: clip.id, start: from.valueAsNumber, end: to.value === to.max ? null : to.valueAsNumber };
}

function drawRange() {
  const { start, end } = range();
  const whole = !start && end === null;
  place(part("picked"), start, end ?? clip.duration);
  setText(part("range"), whole ? "Drag the ends to pick a range" : between(start, end ?? clip.duration));
  part("whole").hidden = whole;
}

function drawTicks() {
  const room = part("ticks").clientWidth / PIXELS_A_TICK;
  if (!clip.duration || !room) return;
  const step = TICK_SECONDS.find((seconds) => clip.duration / seconds <= room) ?? clip.duration;
  const times = Array.from({ length: Math.floor(clip.duration / step + 1e-6) + 1 }, (_, number) => number * step);
  const ticks = times.map((time) => [percent(time), clock(time), time / clip.duration > 1 - 0.4 / room]);
  drawList(part("ticks"), ticks, ([left, text, isAtEnd]) => {
    const tick = Object.assign(copyOf("tick"), { textContent: text });
    tick.style.left = left;
    tick.classList.toggle("last", isAtEnd);
    return tick;
  });
}

function drawMark({ start, end, caption }) {
  const mark = place(copyOf("mark"), start, end);
  Object.assign(mark, { title: caption, ariaLabel: caption || clock(start), onclick: () => seekTo(start) });
  return mark;
}

function drawMoment({ start, end, caption, outside }) {
  const row = copyOf("moment");
  setText(part("when", row), between(start, end));
  setText(part("what", row), caption);
  setText(part("badge", row), outside && `outside the ${end > clip.duration ? "clip" : "range"}`);
  Object.assign(row.firstElementChild, { disabled: start > clip.duration, onclick: () => seekTo(start) });
  return row;
}

function drawEvents() {
  if (!clip.duration) return;
  const { events = [], eventsTitle, question, side, scanned } = shownTurn ?? {};
  setText(part("heading"), eventsTitle || "Timeline");
  setText(part("source"), question && `from “${question}”${side && `, side ${side}`}`);
  place(part("scanned"), ...(scanned || [0, 0]));
  // With the clip's length, since a new clip moves the same events.
  const listed = events.map((each) => ({ ...each, of: clip.duration }));
  drawList(
    part("marks"),
    listed.filter((each) => each.start <= clip.duration),
    drawMark,
  );
  drawList(part("moments"), listed, drawMoment);
}

function drawScan() {
  const { gaps, scanCovers, scanProblem } = clip;
  const question = scan.question.length > LONGEST_QUOTE ? `${scan.question.slice(0, LONGEST_QUOTE)}…` : scan.question;
  setText(part("gaps"), gaps);
  setText(part("covers"), scanProblem ?? `${scanCovers ?? "Scan goes through the range"}, to answer “${question}”`);
  part("scan-row").classList.toggle("urged", Boolean(gaps));
  part("scan").disabled = scan.isWorking || Boolean(scanProblem);
}

timeline.range = range;
timeline.mediaKey = () => clip.mediaKey ?? "";
timeline.showEvents = (turn) => {
  if (turn === shownTurn) return;
  shownTurn = turn;
  drawEvents();
};
timeline.showScan = (question, isWorking) => {
  scan = { question: question ?? "", isWorking };
  drawScan();
};

drawOnChange((value) => {
  clip = value;
  timeline.hidden = !clip.duration;
  if (!clip.duration) return;
  // Only for another conversation: after that the handles lead, and the app follows them.
  if (shownRange !== clip.id) {
    shownRange = clip.id;
    from.max = to.max = Math.ceil(clip.duration * 10) / 10;
    [from.value, to.value] = [clip.start, clip.end ?? to.max];
    part("playhead").style.left = "0";
    drawRange();
  }
  drawTicks();
  drawEvents();
  drawScan();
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
part("track").onclick = ({ target, clientX }) => {
  if (target.matches("input, .mark")) return;
  const { left, width } = part("track").getBoundingClientRect();
  seekTo(((clientX - left) / width) * clip.duration);
};
// A player's events do not bubble.
element.closest(".ask-tab").addEventListener(
  "timeupdate",
  ({ target }) => {
    if (clip.duration && target.matches(".player")) part("playhead").style.left = percent(target.currentTime);
  },
  true,
);
new ResizeObserver(() => requestAnimationFrame(drawTicks)).observe(part("ticks"));
