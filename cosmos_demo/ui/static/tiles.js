// Pictures to choose from. Each opens a file in the media panel that `props.opens_on` names.

function drawTile({ name, title, src }) {
  const button = copyOf("tile");
  button.querySelector("img").src = src;
  setText(part("title", button), title);
  button.onclick = () => {
    document.querySelector(`#${props.opens_on} .media-panel`).beginOpening();
    trigger("select", { name });
  };
  return button;
}

drawOnChange(({ heading, tiles }) => {
  setText(part("eyebrow"), heading);
  drawList(part("tiles"), tiles, drawTile);
});
