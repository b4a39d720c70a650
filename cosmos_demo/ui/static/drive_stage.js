// Drive's screen: the picture, one move or two futures side by side, and a path drawn over them.

// biome-ignore lint/correctness/noUnusedVariables: drive.js calls it.
function driveStage(stage, { goTo, canDraw, follow }) {
  const [still, futures, stroke] = [
    part("drive-still", stage),
    part("futures", stage),
    part("stroke", stage).firstChild,
  ];
  // In heights of the stage. Anything shorter is a tap.
  const SHORTEST_PATH = 0.08;
  const MOST_POINTS = 2000;
  let points = null;
  let leader = null;

  function drawFuture({ id, url, poster, name }) {
    const figure = copyOf("future");
    Object.assign(figure.firstChild, { src: appUrl(url), poster: poster ? appUrl(poster) : "" });
    setText(figure.lastChild, name);
    Object.assign(figure.lastChild, { name: id, onclick: () => goTo(id) });
    return figure;
  }

  function play(clips) {
    const before = futures.firstChild;
    drawList(futures, clips, drawFuture);
    futures.hidden = !clips.length;
    still.hidden = !futures.hidden || !still.hasAttribute("src");
    stage.classList.toggle("two", clips.length > 1);
    if (!clips.length || futures.firstChild === before) return;
    const players = [...futures.querySelectorAll("video")];
    const [longest, ...followers] = clips[1]?.seconds > clips[0].seconds ? players.reverse() : players;
    leader = longest;
    keepInStep(leader, followers);
    leader.loop = followers.length > 0 && !matchMedia("(prefers-reduced-motion)").matches;
    leader.play().catch(() => {});
    return leader;
  }

  function addPoint({ clientX, clientY }) {
    const { left, top } = stage.getBoundingClientRect();
    if (points.length >= MOST_POINTS) points = points.filter((_, index) => index % 2 === 0);
    points.push([clientX - left, clientY - top]);
    stroke.setAttribute("points", points.join(" "));
  }

  // Out of sight, a loop would only take time from the model.
  new IntersectionObserver((changes) => {
    if (!leader?.loop || !leader.isConnected) return;
    if (changes.at(-1).isIntersecting) leader.play().catch(() => {});
    else leader.pause();
  }).observe(stage);

  const clearPath = () => stroke.removeAttribute("points");

  stage.onpointerdown = (event) => {
    if (event.button || !event.isPrimary || event.target.closest("button") || !canDraw()) return;
    stage.setPointerCapture(event.pointerId);
    points = [];
    addPoint(event);
  };
  stage.onpointermove = (event) => points && event.isPrimary && addPoint(event);
  stage.onpointerup = stage.onpointercancel = ({ type, isPrimary, clientX, clientY }) => {
    if (!points || !isPrimary) return;
    const [x, y] = points[0];
    const path = points.map((point) => [(point[0] - x) / stage.clientHeight, (y - point[1]) / stage.clientHeight]);
    points = null;
    if (type === "pointerup" && path.some((point) => Math.hypot(...point) > SHORTEST_PATH)) return follow(path);
    clearPath();
    const tapped = type === "pointerup" && document.elementFromPoint(clientX, clientY)?.closest(".two .future");
    if (tapped) tapped.lastChild.click();
  };

  return {
    clearPath,
    play,
    showPicture(source) {
      if (source) still.src = source;
      else still.removeAttribute("src");
    },
    mark(current, safer) {
      for (const [index, figure] of [...futures.children].entries()) {
        figure.lastChild.ariaCurrent = figure.lastChild.name === current;
        figure.classList.toggle("safer", index === safer);
      }
    },
  };
}
