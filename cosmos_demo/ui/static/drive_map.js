// A drive from above: every move that was tried, with the route to the current one lit.

// biome-ignore lint/correctness/noUnusedVariables: drive.js calls it.
function driveMap(svg, goTo) {
  const LEAST_METRES = 18;
  let stops = [];

  function add(tag, attributes) {
    const shape = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  }

  svg.onclick = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = ({ point }) => Math.hypot(point[0] - x, point[1] - y);
    if (stops.length) goTo(stops.reduce((a, b) => (distance(b) < distance(a) ? b : a)).id);
  };

  return ({ steps, route, at, beside }) => {
    const lines = steps.map((step) => ({ ...step, points: step.line.map(([right, ahead]) => [right, -ahead]) }));
    stops = [{ id: "", point: [0, 0], degrees: 0 }, ...lines.map((line) => ({ ...line, point: line.points.at(-1) }))];
    const all = [[0, 0], ...lines.flatMap((line) => line.points)];
    const [[left, width], [top, height]] = [0, 1].map((axis) => {
      const values = all.map((point) => point[axis]);
      const [least, most] = [Math.min(...values), Math.max(...values)];
      const size = 1.35 * Math.max(most - least, LEAST_METRES / 1.35);
      return [(least + most - size) / 2, size];
    });
    svg.setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
    svg.replaceChildren();
    const kind = (id) => (!id || route.includes(id) ? "taken" : id === beside ? "beside" : "tried");
    for (const wanted of ["tried", "beside", "taken"]) {
      const isWanted = ({ id }) => kind(id) === wanted;
      for (const { points } of lines.filter(isWanted)) add("polyline", { class: wanted, points: points.join(" ") });
      for (const { point } of stops.filter(isWanted)) add("path", { class: `stop ${wanted}`, d: `M${point}h0` });
    }
    const { point, degrees } = stops.find(({ id }) => id === at);
    const transform = `translate(${point}) rotate(${degrees}) scale(${Math.max(width, height) / 14})`;
    add("path", { class: "car", d: "M0-1.2 .9 1 0 .5-.9 1Z", transform });
  };
}
