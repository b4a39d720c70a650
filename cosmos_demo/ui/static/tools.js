// The row under the question box. conversation.js and compare.js act on its buttons.

document.addEventListener("click", ({ target }) => {
  if (!target.closest(".exports summary")) part("exports").open = false;
});
