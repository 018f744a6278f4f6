// Notices passwords, and typed words that the page repeats outside their field.

const PASSWORD = 'input[type="password" i], input[autocomplete*="password" i]';
const SHORTEST_ECHO = 8; // Shorter words turn up in a page by chance.

const typedInto = new Map(); // What was last typed into each field. It stays in this tab.

function hasPasswordField(root = document) {
  if (root.querySelector(PASSWORD)) return true;
  for (const element of root.querySelectorAll("*")) {
    const inner = element.shadowRoot ?? element.contentDocument;
    if (inner?.querySelector && hasPasswordField(inner)) return true;
  }
  return false;
}

/** Returns whether the event was typing, as against a click on a checkbox or the like. */
function noteTyping(event) {
  if (!event.inputType) return false;
  const field = event.composedPath()[0];
  const text = (field.value ?? field.innerText ?? "").trim();
  if (text) typedInto.set(field, text);
  return true;
}

function repeatsTyping(html) {
  const query = []; // Firefox does not let a content script iterate over these.
  new URLSearchParams(location.search).forEach((value) => query.push(value));
  return [...typedInto.values()]
    .flatMap((text) => text.split("\n"))
    .some(
      (line) =>
        (line && query.includes(line)) ||
        (line.length >= SHORTEST_ECHO && html.includes(escaped(line))),
    );
}
