// The conversation. Turns are updated in place, so that a selection, the scroll position and a
// thought that the reader opened all survive while text streams in.

const scroller = part("scroller");
const drawn = new Map();
const NEAR_THE_END = 48;
let answerStream = null;

function drawTurn(turn, isLast) {
  const { node, last } = drawn.get(turn.id) || { node: copyOf("turn"), last: {} };
  if (!node.isConnected) part("turns").append(node);
  drawn.set(turn.id, { node, last: { answer: turn.answer, unfolded: turn.unfolded, summary: turn.summary } });
  if (node.getAttribute("aria-busy") !== String(turn.running)) node.setAttribute("aria-busy", turn.running);
  setText(part("question", node), turn.question);
  showProgress(part("working", node), turn.status, turn.fraction);
  const thought = part("thought", node);
  thought.hidden = !turn.reasoning;
  if (turn.unfolded !== last.unfolded) thought.open = turn.unfolded;
  setText(part("title", node), turn.title);
  part("badge", node).hidden = !turn.prompted;
  setText(part("reasoning", node), turn.reasoning);
  // The server rendered this from Markdown, with HTML, images and links turned off.
  if (turn.answer !== last.answer) part("answer", node).innerHTML = turn.answer;
  drawEvidence(node, turn, last);
  setText(part("note", node), turn.note);
  showError(part("error", node), turn.error);
  setText(part("line", node), turn.line);
  part("actions", node).hidden = turn.running || !isLast;
  node.querySelector("[data-action=continue]").hidden = !turn.canContinue;
}

function drawEvidence(node, { verdict, summary, overlay }, last) {
  setText(part("verdict", node), verdict?.text);
  part("verdict", node).classList.toggle("against", Boolean(verdict?.against));
  part("summary", node).hidden = !summary;
  setText(part("found", node), summary);
  part("show", node).hidden = !overlay;
  part("show", node).onclick = () => askMediaPanel().showOverlay(overlay);
  if (summary === last.summary) return;
  // Once it is drawn, the JSON behind it folds away.
  part("raw", node).classList.toggle("folds", Boolean(summary));
  part("raw", node).open = !summary;
  if (overlay) askMediaPanel().showOverlay(overlay);
}

function drawSuggestion(question) {
  const button = copyOf("suggestion");
  button.textContent = question;
  Object.assign(button.dataset, { action: "suggest", question });
  return button;
}

const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END;

// Gradio sends a turn when it starts and when it ends. In between, it comes from ui/answer_stream.py.
function followAnswer(id) {
  answerStream?.close();
  if (!id) return;
  answerStream = new EventSource(appUrl(`answers/${id}`));
  answerStream.onmessage = ({ data }) => {
    const [turn, atEnd] = [JSON.parse(data), isAtEnd()];
    askMediaPanel().pauseForModel(turn.onCpu);
    drawTurn(turn, true);
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  };
}

drawOnChange(({ hasMedia, busy, turns = [], suggestions = [], hint }) => {
  followAnswer(busy && turns.at(-1).id);
  if (!busy) askMediaPanel()?.pauseForModel?.(false);
  const atEnd = isAtEnd();
  const isNewTurn = turns.length > 0 && !drawn.has(turns.at(-1).id);
  for (const [id, { node }] of drawn) {
    if (turns.some((turn) => turn.id === id)) continue;
    node.remove();
    askMediaPanel().showOverlay(null);
    drawn.delete(id);
  }
  if (isNewTurn) askMediaPanel().showOverlay(null);
  for (const turn of turns) drawTurn(turn, turn === turns.at(-1));
  scroller.classList.toggle("empty", !turns.length);
  setText(part("headline"), hasMedia ? "What would you like to know?" : "Ask a video anything");
  setText(
    part("lead"),
    hasMedia
      ? "Pick a question, or type your own."
      : "Add a clip or pick an example, then watch the model reason its way to an answer.",
  );
  drawList(part("suggestions"), busy ? [] : suggestions, drawSuggestion);
  setText(part("hint"), hint);
  if (atEnd || isNewTurn) scroller.scrollTop = scroller.scrollHeight;
  if (isNewTurn) part("transcript").scrollIntoView({ block: "nearest" });
});

element.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-action]");
  if (button) trigger("submit", { ...button.dataset });
  const time = target.closest("button.seek");
  if (time) seekTo(Number(time.dataset.seconds));
});
