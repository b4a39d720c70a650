// The two models, backends or precisions that answer each question while Compare is on.

const [row, card] = [part("compare"), element.closest(".card")];
const menus = [...element.querySelectorAll("select")];
let chosen = recall("compare") ?? { on: false, names: [] };

function draw() {
  const choices = props.value?.choices ?? [];
  row.dataset.offered = choices.length > 1;
  row.hidden = !chosen.on || choices.length < 2;
  part("compare-toggle", card)?.setAttribute("aria-pressed", !row.hidden);
  menus.forEach((menu, side) => {
    drawList(menu, choices, ([label, name]) => new Option(label, name));
    // A choice holds for as long as the model under "Model and settings" stays the same.
    const kept = chosen.besides === choices[0]?.[1] ? choices.findIndex(([, name]) => name === chosen.names[side]) : -1;
    menu.selectedIndex = kept < 0 ? side : kept;
  });
}

function choose(changes) {
  chosen = { ...chosen, ...changes };
  remember("compare", chosen);
  draw();
}

row.names = () => (row.hidden ? null : menus.map((menu) => menu.value));
row.onchange = () => choose({ names: row.names(), besides: props.value.choices[0][1] });
card.addEventListener("click", ({ target, detail: clicks }) => {
  if (target.closest(".compare-toggle") && clicks < 2) choose({ on: !chosen.on });
});
drawOnChange(draw);
