// Buttons that several views have.

import { request } from "./api.js";
import { attempt, h, save } from "./dom.js";

/** Asks the service again for all that the address names. */
export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

export const refreshButton = () => h("button", { id: "refresh", onclick: refresh }, "Refresh");

/** A link would not send the key. `path` is a function, so that it can follow a form. */
export const downloadButton = (label, path, name, problems) =>
  h("button", { type: "button", onclick: () => attempt(problems, async () => save((await request("GET", path())).response, name)) }, label);

export function copyButton(label, text) {
  const button = h("button.compact", { onclick }, label);
  function onclick() {
    button.textContent = copy(text()) ? "Copied" : "The browser refused";
    setTimeout(() => (button.textContent = label), 1500);
  }
  return button;
}

/** Not `navigator.clipboard`, which a page served over plain HTTP lacks. */
function copy(text) {
  function write(event) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }
  document.addEventListener("copy", write);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", write);
  return isCopied;
}
