// Making a version live, with a word first on what its clients would notice.

import { get, json } from "./api.js";
import { refresh } from "./buttons.js";
import { attempt, fill, h } from "./dom.js";

/** Questions and failures appear in `place`. */
export function promoteButton({ model, name, version }, live, place) {
  const verb = version < live?.version ? "Roll back" : "Promote";
  const button = h("button.compact", { "aria-label": `${verb}: version ${version}`, onclick: () => attempt(place, check) }, verb);

  async function makeLive() {
    await json("PUT", `models/${name}/live`, { version });
    refresh();
  }
  async function check() {
    const { against, compatible, changes } = await get(`models/${model}/compatibility`);
    if (!changes.length) return makeLive();
    const title = compatible ? `Version ${version} differs from ${against}, which is live.` : `Version ${version} would break clients of ${against}, which is live.`;
    const cancel = h("button", { onclick: () => fill(place) && button.focus() }, `Keep ${against}`);
    const proceed = h(compatible ? "button.primary" : "button", { onclick: () => attempt(place, makeLive) }, compatible ? verb : `${verb} anyway`);
    const list = h("ul", changes.map(({ message, breaking }) => h("li", message, breaking && [" ", h("span.badge.bad", "Breaks clients")])));
    fill(place, h(`div.notice.stack.tight${compatible ? "" : ".error"}`, { role: "alertdialog", "aria-label": title }, h("b", title), list, h("div.row", proceed, cancel)));
    cancel.focus();
  }
  return button;
}
