// Training again with expand=auto, where a plain model says that it would help.

import { h, slot } from "./dom.js";
import { fieldsOf, trainAndOpen } from "./job.js";

/** Nothing unless the page still has the model's file. */
export function retryWithCurves({ model, warnings }) {
  const fields = fieldsOf(model);
  if (!fields || !warnings.some(({ code }) => code === "nonlinear_effects")) return null;
  const changed = [...fields.filter(([name]) => name !== "expand"), ["expand", "auto"]];
  const [problems, progress] = [slot(), slot()];
  const button = h("button.primary", { onclick: () => trainAndOpen(changed, { button, progress, problems }) }, "Train again with expand=auto");
  return h("div.stack.tight", problems, button, progress);
}
