// The frames that the model sees. A click on one moves the player there.

function frameButton({ src, time }) {
  const button = copyOf("frame");
  button.querySelector("img").src = src;
  button.disabled = time === null;
  setText(part("time", button), time === null ? "" : clock(time));
  button.onclick = () => seekTo(time);
  return button;
}

drawOnChange(({ caption, detail, frames = [], warnings = [] }) => {
  part("strip").hidden = !frames.length;
  setText(part("heading"), caption);
  setText(part("detail"), detail);
  setText(part("warning"), warnings.join(" "));
  part("frames").replaceChildren(...frames.map(frameButton));
});
