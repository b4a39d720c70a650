// Ready-made questions. One about a single frame is about the frame that the player shows.

for (const { name, title, onOneFrame } of props.value) {
  const button = part("tasks").appendChild(copyOf("task"));
  button.textContent = title;
  button.title = "Anything typed in the box says what to focus on";
  button.onclick = ({ detail: clicks }) => {
    if (clicks > 1) return;
    const player = part("player", askMediaPanel());
    if (onOneFrame) player.pause();
    trigger("submit", { action: "task", task: name, at: player.hidden ? 0 : player.currentTime });
  };
}
