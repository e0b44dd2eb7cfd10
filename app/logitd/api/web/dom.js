// Building elements. Strings always become text nodes, so a column's name is never markup.

/** `h("a.tile.card", {href}, "text", child)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** A place for content that comes later. It takes no room while it is empty. */
export const slot = () => h("div.stack.slot");

export const card = (title, hint, ...content) =>
  h("section.card.stack", h("div", h("h2", title), hint && h("p.muted.small", hint)), content);

export const field = (label, control, hint) => h("label.field", label, control, hint && h("span.muted.small", hint));

/** `options` are pairs of value and label. */
export function select(options, chosen, attributes = {}) {
  return h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** A table that may be wider than the screen, and can then be scrolled by keyboard. */
export const scrolling = (label, table) => h("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, table);

export const failure = (error) => h("p.notice.error", { role: "alert" }, h("b", "That did not work. "), error.message);

/** Where there are many, those of the kinds that come once per column are folded away. */
export function notices(warnings) {
  const note = ({ message }) => h("p.notice", h("b", "Note. "), message);
  const routine = warnings.filter(({ code }) => ["column_left_out", "levels_merged"].includes(code));
  const folded = routine.length > 2 ? routine : [];
  const rest = folded.length > 0 && h("details", h("summary.small", `${folded.length} notes on columns`), h("div.stack.tight", folded.map(note)));
  return warnings.length ? h("div.stack.tight", warnings.filter((warning) => !folded.includes(warning)).map(note), rest) : null;
}

/** Runs `action`, and shows its failure in `place`. */
export async function attempt(place, action) {
  fill(place);
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") fill(place, failure(error));
  }
}

/** Fills `place` with what the user must not miss, wherever the page is scrolled to. */
export const announce = (place, ...content) => fill(place, content).scrollIntoView({ block: "nearest" });

/** Renders `size` items into `list`, and returns a button for more while there are more. */
export function paged(list, items, size, render) {
  const button = h("button", { type: "button", onclick: more });
  let shown = 0;
  function more() {
    list.append(...items.slice(shown, (shown += size)).map(render));
    button.textContent = `Show ${Math.min(size, items.length - shown)} more of ${items.length}`;
    button.hidden = shown >= items.length;
  }
  more();
  return button;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
