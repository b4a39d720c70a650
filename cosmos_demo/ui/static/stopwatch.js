// Gradio never stops the stopwatch of its "Loading" screen. The browser would draw 60 frames a second
// for as long as the page is open, on cores that the model needs. This page shows no such stopwatch.
{
  const requestFrame = window.requestAnimationFrame.bind(window);
  const STOPWATCH = /\(performance\.now\(\)-[^;]*\)\/1e3\)/;
  window.requestAnimationFrame = (callback) => (STOPWATCH.test(callback) ? 0 : requestFrame(callback));
}
