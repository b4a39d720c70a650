// The question box, the tasks, and every button that starts an answer.

const [box, sendButton] = [part("composer").firstElementChild, part("send")];
const SECONDS_TO_BE_TAKEN = 20;
// The question that is on its way to the app. Its text leaves the box only once the app has taken it.
let sending = null;
let questionsSent = 0;

function showHint(hint) {
  setText(part("hint"), hint && `${hint.problem} ${hint.remedy}`);
}

function boxChanged() {
  remember("draft", { id: shownId(), text: box.value });
  box.style.height = "";
  if (box.value) box.style.height = `${box.scrollHeight}px`;
  drawBusy();
}

// The tab's one busy state.
function drawBusy() {
  const { busy, stopping, scanQuestion } = currentHead();
  const isWorking = Boolean(busy || sending);
  root.markBusy(isWorking);
  setText(sendButton, stopping ? "Stopping…" : busy ? "Stop" : "Ask");
  sendButton.classList.toggle("stop", Boolean(busy));
  sendButton.classList.toggle("primary", !busy);
  for (const button of part("tasks").children) button.disabled = isWorking;
  part("timeline", tab)?.showScan?.(box.value.trim() || scanQuestion, isWorking);
}

async function send(message, typed = "") {
  if (sending) {
    // The same again is a key or a button that was pressed twice.
    if (typed !== sending.typed) {
      showHint({ problem: "Not sent: another question was on its way.", remedy: "Ask again." });
    }
    return;
  }
  const mine = { number: ++questionsSent, typed };
  sending = mine;
  drawBusy();
  // A question typed during an upload is about the new file, and never about the one before.
  if (askMediaPanel().isOpening() && (await askMediaPanel().opened)) {
    const hint = { problem: "Not sent: the file did not open.", remedy: "Your question is still in the box." };
    return takeReply({ to: mine.number, hint: typed ? hint : { ...hint, remedy: "" } });
  }
  const player = part("player", askMediaPanel());
  trigger("submit", {
    ...message,
    number: mine.number,
    remembered: rememberedId(),
    at: player.hidden ? 0 : player.currentTime,
    range: part("timeline", tab).range(),
    compare: part("compare", tab).names(),
  });
  setTimeout(() => {
    if (sending !== mine) return;
    sending = null;
    showHint({ problem: "The app has not replied.", remedy: "Check that it is running, and ask again." });
    sync();
  }, SECONDS_TO_BE_TAKEN * 1000);
}

function takeReply({ to, hint }) {
  if (hint || to) showHint(hint);
  if (to !== sending?.number || !sending) return;
  if (!hint && sending.typed && box.value.startsWith(sending.typed)) box.value = box.value.slice(sending.typed.length);
  if (!hint) showRecent(false);
  sending = null;
  boxChanged();
}

const sendTyped = (message) => send({ question: box.value, ...message }, box.value);

for (const { name, title, onOneFrame } of props.tasks) {
  const button = part("tasks").appendChild(copyOf("pill"));
  Object.assign(button, { textContent: title, title: "Anything typed in the box says what to focus on" });
  button.onclick = ({ detail: clicks }) => {
    if (clicks > 1) return;
    if (onOneFrame) part("player", askMediaPanel()).pause();
    sendTyped({ task: name });
  };
}

box.oninput = boxChanged;
box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  sendTyped({});
};
// Ask and Stop are one button, so the second half of a double click would undo the first.
sendButton.onclick = ({ detail: clicks }) => {
  if (clicks > 1) return;
  if (currentHead().busy) command({ action: "stop" });
  else sendTyped({});
};
tab.addEventListener("click", ({ target, detail: clicks }) => {
  if (clicks > 1) return;
  const button = target.closest(".scroller button[data-action]");
  if (button) send({ ...button.dataset, turn: button.closest(".turn")?.dataset.id });
  if (target.closest(".timeline .scan")) {
    sendTyped({ action: "scan", question: box.value.trim() || currentHead().scanQuestion });
  }
});
