// The list of stored conversations. It is on view while there is no clip, and whenever it is asked for.

const recent = part("recent");
let recentPages = 1;

function whenChanged(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}

function drawConversation({ id, title, name, answers, changed, poster, isShown }) {
  const row = copyOf("conversation");
  if (poster) row.querySelector("img").src = poster;
  setText(part("title", row), title);
  const about = [name, `${answers} answer${answers === 1 ? "" : "s"}`, whenChanged(changed)];
  setText(part("about", row), about.filter(Boolean).join(" · "));
  part("reopen", row).setAttribute("aria-current", isShown);
  part("reopen", row).onclick = ({ detail: clicks }) => clicks > 1 || command({ action: "open", id });
  const remove = part("delete", row);
  remove.onblur = () => setText(remove, "Delete");
  remove.onclick = async ({ detail: clicks }) => {
    if (clicks > 1) return;
    if (remove.textContent === "Delete") return setText(remove, "Delete for good");
    await command({ action: "delete", id });
    listRecent();
  };
  return row;
}

async function listRecent() {
  const reply = await replyOf(server.recent({ pages: recentPages }));
  if (!reply) return;
  const listed = reply.rows.map((row) => ({ ...row, isShown: row.id === shownId() }));
  drawList(recent.querySelector("ul"), listed, drawConversation);
  part("none").hidden = listed.length > 0;
  part("older").hidden = !reply.more;
  recent.hidden = !root.hasAttribute("data-listing") && Boolean(shownId() || !listed.length);
}

function showRecent(wanted) {
  root.toggleAttribute("data-listing", wanted);
  recent.hidden = !wanted;
  recentPages = 1;
  if (wanted || !shownId()) listRecent();
}

part("close").onclick = () => showRecent(false);
part("older").onclick = () => {
  recentPages++;
  listRecent();
};
