// Boxes, points and paths over the media. The SVG is fitted as the media is, so they line up.

const overlay = part("overlay");
const SAME_FRAME_SECONDS = 0.02;
let shapes = null;

function shape(tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text || "";
  return overlay.appendChild(node);
}

function drawOverlay() {
  const [player, picture] = [part("player"), part("picture")];
  const [width, height] = picture.hidden
    ? [player.videoWidth, player.videoHeight]
    : [picture.naturalWidth, picture.naturalHeight];
  const onItsFrame = () =>
    !picture.hidden || (player.paused && Math.abs(player.currentTime - shapes.at) < SAME_FRAME_SECONDS);
  const shown = Boolean(shapes && width && onItsFrame());
  overlay.toggleAttribute("hidden", !shown);
  // The browser's controls would lie over the shapes, so Play moves under the picture.
  player.controls = !shown;
  part("play").hidden = !shown || player.hidden;
  overlay.replaceChildren();
  if (!shown) return;
  overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
  // One pixel of the screen, in the media's own.
  const unit = Math.max(width / (overlay.clientWidth || 600), height / (overlay.clientHeight || 340));
  const label = (x, y, text) => {
    const anchor = x > 0.8 * width ? "end" : "start";
    shape("text", { x, y: Math.max(y, 15 * unit), "font-size": 13 * unit, "text-anchor": anchor }, text);
  };
  for (const { left, top, right, bottom, label: name } of shapes.boxes) {
    const [x, y] = [left * width, top * height];
    shape("rect", { x, y, width: (right - left) * width, height: (bottom - top) * height });
    label(x + 2 * unit, y - 5 * unit, name);
  }
  const points = shapes.points.map(({ x, y, label: name }) => [x * width, y * height, name]);
  if (shapes.isPath) shape("polyline", { points: points.map(([x, y]) => `${x},${y}`).join(" ") });
  points.forEach(([x, y, name], number) => {
    shape("circle", { cx: x, cy: y, r: 5 * unit });
    label(x + 8 * unit, y - 6 * unit, shapes.isPath ? String(number + 1) : name);
  });
}

panel.showOverlay = (found) => {
  shapes = found;
  if (found && part("picture").hidden) seekTo(found.at);
  drawOverlay();
};
for (const type of ["play", "pause", "seeked"]) part("player").addEventListener(type, drawOverlay);
// A conversation that is opened again has its shapes before its clip.
part("player").addEventListener("loadeddata", () => panel.showOverlay(shapes));
part("play").onclick = () => part("player").play();
part("picture").addEventListener("load", drawOverlay);
new ResizeObserver(drawOverlay).observe(part("screen"));
