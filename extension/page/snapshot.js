// Writes the page out as it is rendered. Only what is listed here leaves the tab, so no field's
// value, script or token in an attribute does.

const LEFT_OUT = new Set(
  `audio canvas datalist embed iframe input link meta noscript object output script select style
  svg template textarea video`.split(/\s+/),
);
const EMPTY = new Set(["br", "col", "hr", "img", "wbr"]);
const ATTRIBUTES = ["alt", "class", "colspan", "datetime", "dir", "id", "lang", "rel", "role", "rowspan"];
const META_NAMES = /^(description|generator|og:(title|type|description)|article:published_time)$/;
const EDITORS = /^(textbox|searchbox|combobox|spinbutton)$/;
const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
const DEEPEST = 500;

function escaped(text) {
  return text.replace(/[&<>"]/g, (character) => ESCAPES[character]);
}

function renderedChildren(element) {
  const slotted = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return slotted.length ? slotted : (element.shadowRoot ?? element).childNodes;
}

function isLeftOut(element) {
  return (
    LEFT_OUT.has(element.localName) ||
    element.isContentEditable ||
    EDITORS.test(element.getAttribute("role") ?? "") ||
    getComputedStyle(element).display === "none"
  );
}

function startTag(element) {
  const pairs = ATTRIBUTES.map((name) => [name, element.getAttribute(name)]);
  if (element instanceof HTMLAnchorElement) pairs.push(["href", element.href]);
  const written = pairs.map(([name, value]) => (value ? ` ${name}="${escaped(value)}"` : ""));
  return `<${element.localName}${written.join("")}>`;
}

function write(node, parts, depth) {
  if (node.nodeType === Node.TEXT_NODE) {
    parts.push(escaped(node.data));
  } else if (node.nodeType === Node.ELEMENT_NODE && depth < DEEPEST && !isLeftOut(node)) {
    parts.push(startTag(node));
    if (EMPTY.has(node.localName)) return;
    for (const child of renderedChildren(node)) write(child, parts, depth + 1);
    parts.push(`</${node.localName}>`);
  }
}

function snapshot() {
  const parts = ["<!doctype html>", startTag(document.documentElement)];
  parts.push(`<head><title>${escaped(document.title)}</title>`);
  for (const meta of document.querySelectorAll("meta[content]")) {
    const name = meta.getAttribute("property") ?? meta.name;
    if (META_NAMES.test(name)) parts.push(`<meta name="${name}" content="${escaped(meta.content)}">`);
  }
  parts.push("</head>");
  write(document.body, parts, 0);
  return parts.join("").toWellFormed();
}
