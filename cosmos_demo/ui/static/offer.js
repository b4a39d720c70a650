// A sentence, and a button that takes up what it offers.

drawOnChange(({ sentence, button, name }) => {
  part("offer").hidden = !sentence;
  setText(part("sentence"), sentence);
  setText(part("pill"), button);
  // The second half of a double click could land on the next offer.
  part("pill").onclick = ({ detail: clicks }) => clicks > 1 || trigger("submit", { name });
});
