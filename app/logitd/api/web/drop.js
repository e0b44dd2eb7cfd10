// Choosing what to train on: a file to upload, or files that the service can read by itself.

import { AS_TYPED, setting } from "./controls.js";
import { fill, h } from "./dom.js";

/** `onChoice` gets a field, its value, and a name for it. `source` is that field's schema, if the service can use it. */
export function dropZone(source, onChoice) {
  const [title, hint] = [h("strong", "Drop a CSV here, or choose a file"), h("span.muted", "Excel, Parquet, LIBSVM and gzip work too.")];
  const input = h("input", { type: "file", onchange: () => upload(input.files[0]) });
  const zone = h("label.drop", input, title, hint);

  function take(field, value, name) {
    zone.classList.add("filled");
    fill(title, name);
    fill(hint, "Drop or choose another file");
    onChoice(field, value, name);
  }

  function upload(file) {
    input.value = ""; // so that the same file can be chosen again once it is corrected
    if (file) take("file", file, file.name);
  }

  // Anywhere on the page, since a near miss would make the browser open the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      const isForAnother = event.target !== input && event.target.type === "file";
      if (!zone.isConnected || isForAnother || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") upload(event.dataTransfer.files[0]);
    });
  }
  return h("div.stack.tight", zone, source && sourceForm(source, (path) => take("source", path, path)));
}

function sourceForm(schema, onPath) {
  const input = h("input", { name: "source", required: true, placeholder: "sales/*.csv", ...AS_TYPED });
  function submit(event) {
    event.preventDefault();
    onPath(input.value.trim());
  }
  const form = h("form.stack.tight", { onsubmit: submit }, setting("source", schema, input), h("button", "Read"));
  return h("details", h("summary.small.plain.muted", "Or use files on the server"), form);
}
