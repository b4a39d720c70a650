// Draws the turns. They are updated in place, so that a selection, the scroll position and a thought
// that the reader opened all survive while text streams in.

const [root, scroller] = [part("transcript"), part("scroller")];
const tab = element.closest(".ask-tab");
const NEAR_THE_END = 48;
// By id: each turn's node and the view that it was drawn from. And the rows that hold them.
const [drawn, rows] = [new Map(), new Map()];
// The turns whose events the timeline shows, and whose boxes the player shows.
const shownBy = { events: null, overlay: null };

const isAtEnd = (height = scroller.clientHeight) => scroller.scrollHeight - scroller.scrollTop - height < NEAR_THE_END;

function rowOf(turn) {
  if (!rows.has(turn.row)) rows.set(turn.row, part("turns").appendChild(copyOf("row")));
  return rows.get(turn.row);
}

function drawTurn(id, turn) {
  const row = rowOf(turn);
  const { node, last } = drawn.get(id) ?? { node: part("replies", row).appendChild(copyOf("turn")), last: {} };
  drawn.set(id, { node, last: turn });
  node.dataset.id = id;
  if (turn.running !== last.running) node.setAttribute("aria-busy", turn.running);
  if (turn.side !== "B") {
    setText(part("question", row), turn.question);
    setText(part("scope", row), turn.scope);
  }
  if (turn.side) {
    node.dataset.side = part("side", node).dataset.letter = turn.side;
    setText(part("side", node), turn.model || "…");
  }
  showProgress(part("working", node), turn.status, turn.fraction);
  const thought = part("thought", node);
  thought.hidden = !turn.reasoning;
  if (turn.unfolded !== last.unfolded) thought.open = turn.unfolded;
  setText(part("title", node), turn.title);
  setText(part("reasoning", node), turn.reasoning);
  // The server rendered this from Markdown, with HTML, images and links turned off.
  if (turn.answer !== last.answer) part("answer", node).innerHTML = turn.answer;
  drawEvidence(id, node, turn, last);
  setText(part("note", node), turn.note);
  showError(part("error", node), turn.error);
  setText(part("plain", node), turn.line);
  setText(part("facts", node), turn.details);
  node.querySelector("[data-action=continue]").hidden = !turn.canContinue;
}

function drawEvidence(id, node, turn, last) {
  setText(part("verdict", node), turn.verdict);
  part("verdict", node).classList.toggle("against", turn.against);
  setText(part("found", node), turn.findings);
  setText(part("show", node), turn.overlay ? "Show" : turn.eventsTitle && "Show on the timeline");
  if (turn.findings !== last.findings) {
    // Once it is drawn, the JSON behind it folds away.
    part("raw", node).classList.toggle("folds", Boolean(turn.findings));
    part("raw", node).open = !turn.findings;
  }
  const goesOn = turn.running && !last.running;
  if (turn.eventsTitle && (!last.eventsTitle || goesOn)) shownBy.events = id;
  if (last.running === undefined) shownBy.overlay = null;
  if (turn.overlay && !last.overlay) shownBy.overlay = id;
}

function showEvents() {
  // A scan that was stopped before its first window hands the timeline back.
  if (shownBy.events && !drawn.get(shownBy.events).last.eventsTitle) {
    shownBy.events = [...drawn.keys()].findLast((id) => drawn.get(id).last.eventsTitle) ?? null;
  }
  for (const [id, { node }] of drawn) node.toggleAttribute("data-on-timeline", id === shownBy.events);
  const turn = drawn.get(shownBy.events)?.last;
  root.toggleAttribute("data-has-events", Boolean(turn?.events.length));
  part("timeline", tab).showEvents(turn);
}

const showOverlay = () => askMediaPanel().showOverlay(drawn.get(shownBy.overlay)?.last.overlay);

// Draws the turns that are named in `changed`, and takes away those that `head` no longer has.
function drawTranscript(head, parts, changed) {
  const { turns = [], replaced = [], suggestions = [] } = head;
  const atEnd = isAtEnd();
  const [before, overlayBefore] = [[...drawn.keys()].at(-1), shownBy.overlay];
  if (before && !turns.includes(before)) {
    part("turns").replaceChildren();
    drawn.clear();
    rows.clear();
    shownBy.events = shownBy.overlay = null;
  }
  for (const id of turns.filter((each) => each in changed)) drawTurn(id, parts.get(id));
  for (const id of replaced) {
    const row = rowOf(parts.get(id));
    if (!row.classList.contains("replaced")) Object.assign(row, { open: false }).classList.add("replaced");
  }
  showEvents();
  if (shownBy.overlay !== overlayBefore) showOverlay();
  scroller.classList.toggle("empty", !turns.length);
  setText(part("headline"), head.id ? "What would you like to know?" : "Ask a video anything");
  setText(
    part("lead"),
    head.id
      ? "Pick a question, or type your own."
      : "Add a clip or pick an example, then watch the model reason its way to an answer.",
  );
  drawList(part("suggestions"), head.busy ? [] : suggestions, drawSuggestion);
  if (atEnd || turns.at(-1) !== before) scroller.scrollTop = turns.length ? scroller.scrollHeight : 0;
}

// Retry and Continue come back after an answer, and take room.
root.markBusy = (isBusy) => {
  if (root.hasAttribute("data-busy") === isBusy) return;
  const atEnd = drawn.size && isAtEnd();
  root.toggleAttribute("data-busy", isBusy);
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
};

function drawSuggestion(question) {
  const button = copyOf("pill");
  button.textContent = question;
  Object.assign(button.dataset, { action: "suggest", question });
  return button;
}

scroller.addEventListener("click", ({ target }) => {
  const time = target.closest("button.seek");
  if (time) seekTo(Number(time.dataset.seconds));
  if (!target.closest(".show")) return;
  const { id } = target.closest(".turn").dataset;
  if (drawn.get(id).last.overlay) {
    shownBy.overlay = id;
    showOverlay();
  } else {
    shownBy.events = id;
    showEvents();
    part("timeline", tab).scrollIntoView({ block: "nearest" });
  }
});

// A notice or a longer question takes room from the conversation, whose end must stay in view.
let scrollerHeight = 0;
new ResizeObserver(() => {
  if (drawn.size && (!scrollerHeight || isAtEnd(scrollerHeight))) scroller.scrollTop = scroller.scrollHeight;
  scrollerHeight = scroller.clientHeight;
}).observe(scroller);

// The style sheet gives the conversation the rest of the window, and needs to know where that begins.
new ResizeObserver(() =>
  requestAnimationFrame(() => {
    if (root.offsetParent)
      root.style.setProperty("--above", `${Math.round(root.getBoundingClientRect().top + scrollY)}px`);
  }),
).observe(element.closest(".card"));
