// A card that sends files to a model. Each file gets a place of its own for its progress, result or error.

import { form, request } from "./api.js";
import { failure, fill, h, slot } from "./dom.js";
import { progressBar } from "./job.js";
import { fileSettings } from "./settings.js";

/**
 * `element` has the chooser and the settings, and `results` the files' places, the newest first. Build it once for
 * a model, and both outlive a change of tab or version. `fields` gives the request's other fields at the time, and
 * `show` turns the reply, the file and those fields into content.
 */
export function uploads(path, label, fields, show) {
  const [settings, results] = [fileSettings(), slot()];
  const picker = h("input", { type: "file", "aria-label": label, onchange });
  function onchange() {
    const [file] = picker.files;
    picker.value = ""; // so that the same file can be chosen again once it is corrected
    if (file) results.prepend(entry(file));
  }

  function entry(file) {
    const [title, place] = [h("h3"), slot()];
    let sending;
    const element = h("section.stack.tight.upload", { "aria-label": file.name, "data-kept": true }, h("div.row.spread", title, h("button.compact", { onclick: remove }, "Remove")), place);
    function remove() {
      sending.abort();
      element.removeAttribute("data-kept");
      element.remove();
      picker.focus();
    }
    async function send() {
      const given = Object.fromEntries([...fields(), ...settings.values()].filter(([, value]) => value));
      const [bar, { signal }] = [progressBar(place, "Working"), (sending = new AbortController())];
      fill(title, file.name, h("span.muted.plain", ` with ${given.model}`));
      try {
        const reply = await request("POST", path, form([["file", file], ...Object.entries(given)]), { signal, onUpload: (share) => bar.set(0.8 * share) });
        fill(place, await show(reply, file, given));
      } catch (error) {
        fill(place, failure(error), h("button.compact", { onclick: send }, "Try again with the settings above"));
        settings.reveal(error);
      }
    }
    send();
    return element;
  }
  return { element: [settings.element, picker], results };
}

/** From `build`, which makes a view and may look at `current()`, a function that gives one view for all of a model's versions. */
export function oncePerModel(build) {
  const [views, summaries] = [new Map(), new Map()];
  return (summary) => {
    const { name } = summary;
    summaries.set(name, summary);
    if (!views.has(name)) views.set(name, build(() => summaries.get(name)));
    return views.get(name);
  };
}
