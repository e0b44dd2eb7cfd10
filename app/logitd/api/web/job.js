// Running a training, with its progress.

import { form, get, json } from "./api.js";
import { attempt, fill, h } from "./dom.js";
import { link } from "./format.js";

let latest = null;

/** The fields that trained `model`, file included, if that was this page's latest training. */
export const fieldsOf = (model) => (latest?.model === model ? latest.fields : null);

/** Shows progress in place of the button, and then opens the model unless the user has moved on. */
export async function trainAndOpen(fields, { button, progress, problems }) {
  const training = new AbortController();
  button.hidden = true;
  await attempt(problems, async () => {
    const summary = await train(fields, progressBar(progress, "Uploading", () => training.abort()), training.signal);
    if (summary && button.isConnected) location.hash = link(summary.model);
  });
  fill(progress);
  button.hidden = false;
  button.focus();
}

/** The summary, or null if it was cancelled. */
async function train(fields, bar, signal) {
  let job = await json("POST", "train", form([...fields, ["wait", "false"]]), { signal, onUpload: (share) => bar.set(share / 5) });
  for (let pause = 30; ["queued", "running"].includes(job.status); pause = Math.min(1.3 * pause, 600)) {
    bar.set(0.2 + 0.8 * job.progress, job.stage);
    await new Promise((resolve) => setTimeout(resolve, pause));
    // A job that ends just as it is cancelled refuses, and then its result counts.
    if (signal.aborted) await json("DELETE", `jobs/${job.id}`).catch(() => null);
    job = await get(`jobs/${job.id}`);
  }
  if (job.status === "failed") throw new Error(job.error.detail);
  if (job.result) latest = { model: job.result.model, fields };
  return job.result;
}

export function progressBar(place, first, onCancel) {
  const stage = h("span.muted", { role: "status" }, `${first}…`);
  const bar = h("progress", { value: 0, "aria-label": "Progress" });
  const cancel = onCancel && h("button.compact", { type: "button", onclick: onCancel }, "Cancel");
  fill(place, h("div.stack.tight", h("div.row.spread", stage, cancel), bar));
  cancel?.focus();
  return {
    set(share, now) {
      bar.value = share;
      if (now) stage.textContent = `${now[0].toUpperCase()}${now.slice(1)}…`;
    },
  };
}
