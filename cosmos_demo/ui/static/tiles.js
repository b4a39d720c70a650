// Pictures to choose from. A choice that has no picture is a pill under them.

drawOnChange(({ heading, tiles = [], current, more, note }) => {
  const focused = element.contains(document.activeElement) && document.activeElement.name;
  part("tile-set").hidden = !tiles.length && !note;
  setText(part("eyebrow"), heading);
  part("tiles").replaceChildren();
  part("pills").replaceChildren();
  for (const { name, title, src, badge } of tiles) {
    const button = copyOf(src ? "tile" : "pill");
    if (src) {
      button.querySelector("img").src = src;
      setText(part("length", button), badge);
    }
    setText(part("title", button), title);
    button.name = name;
    button.setAttribute("aria-current", name === current);
    button.onclick = () => {
      if (props.opens_on) document.querySelector(`#${props.opens_on} .media-panel`).beginOpening();
      trigger("select", { name });
    };
    part(src ? "tiles" : "pills").append(button);
    if (name === focused) button.focus({ preventScroll: true });
  }
  part("more").hidden = !more;
  setText(part("note"), note);
});

part("more").onclick = () => trigger("select", { action: "more" });
