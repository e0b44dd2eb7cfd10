// Running a training, with its progress.

import { form, get, json } from "./api.js";
import { announce, failure, fill, h } from "./dom.js";
import { link } from "./format.js";

/** The fields of each version that was trained from this page, as a map that includes its files. */
export const trainedWith = new Map();

/**
 * Shows progress in place of the button, and then opens the model, on the tab that the user is on.
 * `prepare` resolves to a map of the fields, or to nothing if there is no training after all.
 */
export async function trainAndOpen(prepare, { button, progress, problems, remedies }) {
  if (button.hidden) return; // Enter still submits a form whose button is hidden
  const training = new AbortController();
  const { signal } = training;
  const bar = progressBar(progress, "Preparing", () => training.abort());
  const say = (...words) => announce(problems, h("p.notice", { role: "status" }, words));
  button.hidden = true;
  fill(problems);
  try {
    const fields = await Promise.race([prepare(), rejection(signal)]);
    if (!fields) return;
    const { model } = await train(fields, bar, signal);
    trainedWith.set(model, fields);
    const stored = h("a", { href: link(model) }, model);
    if (signal.aborted) say(h("b", "Too late to cancel. "), "The training had finished, and is stored as ", stored, ".");
    else if (button.isConnected) location.hash = link(model, location.hash.split("/")[3]);
    else say("The training has finished, and is stored as ", stored, ".");
  } catch (error) {
    if (error.name === "AbortError") say(h("b", "Cancelled. "), "Nothing was stored.");
    else announce(problems, failure(error), remedies?.(error));
  } finally {
    const hadFocus = progress.contains(document.activeElement);
    fill(progress);
    button.hidden = false;
    if (hadFocus) button.focus({ preventScroll: true });
  }
}

const rejection = (signal) => new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

/** The job is held until the page starts it, since an upload that was broken off may still arrive whole. */
async function train(fields, bar, signal) {
  bar.set(0, "uploading");
  let job = await json("POST", "train", form([...fields, ["wait", "false"], ["hold", "true"]]), { signal, onUpload: (share) => bar.set(share / 5) });
  for (let pause = 20; ["queued", "running"].includes(job.status); pause = Math.min(1.3 * pause, 600)) {
    bar.set(0.2 + 0.8 * job.progress, signal.aborted ? "cancelling" : job.stage === "held" ? "starting" : job.stage);
    try {
      job = await advance(job, signal);
    } catch (error) {
      if (error.status < 502) throw error;
      if (signal.aborted) throw new Error("The service did not answer, so the training may go on. Look under Models later.");
      bar.set(0.2 + 0.8 * job.progress, "waiting for the service to answer");
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  if (job.result) return job.result;
  throw job.status === "cancelled" && signal.aborted ? signal.reason : new Error(job.error.detail);
}

function advance({ id, stage }, signal) {
  // A job that has just ended refuses to be cancelled, and then its result counts.
  if (signal.aborted) return json("DELETE", `jobs/${id}`).catch(() => get(`jobs/${id}`));
  return stage === "held" ? json("POST", `jobs/${id}/start`) : get(`jobs/${id}`);
}

export function progressBar(place, first, onCancel) {
  const stage = h("span.muted", { role: "status" }, `${first}…`);
  const bar = h("progress", { value: 0, "aria-label": "Progress" });
  // The second click of a double click on the button that stood here is no wish to cancel.
  const cancel = onCancel && h("button.compact", { type: "button", onclick: ({ detail }) => detail < 2 && onCancel() }, "Cancel");
  const element = h("div.stack.tight.progress", { tabindex: -1 }, h("div.row.spread", stage, cancel), bar);
  fill(place, element);
  if (cancel) element.focus({ preventScroll: true }); // Cancel is one Tab away, and out of reach of a second Enter
  return {
    set(share, now) {
      bar.value = share;
      if (now) stage.textContent = `${now[0].toUpperCase()}${now.slice(1)}…`;
    },
  };
}
