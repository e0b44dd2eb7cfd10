// Training a model again, with some of its fields changed.

import { joinList, schemas } from "./controls.js";
import { announce, failure, field, fill, h, slot } from "./dom.js";
import { count } from "./format.js";
import { trainAndOpen, trainedWith } from "./job.js";
import { columnSettings, finder, mergeColumns } from "./uses.js";

/** Fields that hold a file which the page asked for, by its SHA-256, so that other versions need not ask again. */
const holdingFile = new Map();

/** By a model's name, the button that is training it again. A tab has many such buttons. */
const underWay = new Map();

export const whatTrainingAgainDoes = ({ live }) => (live ? "By default the new version goes live in place of this one." : "The new version is stored, and does not go live.");

/**
 * `changes` are fields, and its `columns` are merged into the model's own, setting by setting: null removes one.
 * `place` is as for `trainAndOpen`. The page asks there for any file that it does not have. Returns whether it began.
 */
export function trainAgain(summary, changes, place) {
  const busy = underWay.get(summary.name);
  if (busy?.isConnected) {
    if (busy !== place.button) announce(place.problems, h("p.notice", { role: "status" }, "Another training of this model is under way. Wait for it, or cancel it."));
    return false;
  }
  underWay.set(summary.name, place.button);
  train(summary, changes, place).finally(() => underWay.get(summary.name) === place.button && underWay.delete(summary.name));
  return true;
}

async function train(summary, changes, place) {
  const { columns = {}, ...others } = changes;
  try {
    const fields = new Map([...((await readable(trainedWith.get(summary.model))) ?? (await recover(summary, place))), ...Object.entries(others)]);
    const find = finder(summary.features);
    const own = columnSettings(fields.get("columns")).map(([name, settings]) => [find(name), settings]);
    fields.set("columns", mergeColumns(own, Object.entries(columns)));
    if (!summary.live) fields.set("activate", "false"); // a change to a challenger is another challenger
    await trainAndOpen(() => fields, place);
  } catch (error) {
    if (error.name !== "AbortError") announce(place.problems, failure(error));
  }
}

/** A button, where a plain model says that curves would help. */
export function retryWithCurves(summary) {
  if (!summary.warnings.some(({ code }) => code === "nonlinear_effects")) return null;
  const [problems, progress] = [slot(), slot()];
  const button = h("button.primary", { onclick: () => trainAgain(summary, { expand: "auto" }, { button, progress, problems }) }, "Train again with expand=auto");
  return h("div.stack.tight", problems, h("div.row", button, h("span.muted.small", whatTrainingAgainDoes(summary))), progress);
}

/** The same fields, unless a file among them has changed on disk, after which a browser will not read it. */
function readable(fields) {
  const files = [...(fields?.values() ?? [])].filter((value) => value instanceof Blob);
  return Promise.all(files.map((file) => file.slice(0, 1).arrayBuffer())).then(() => fields, () => undefined);
}

/** The fields of a model that was trained elsewhere, with its files. */
async function recover(summary, place) {
  const { name, params, file, rows } = summary;
  const fields = new Map([["name", name], ...givenFields(summary, (await schemas()).training)]);
  if (!params.source) {
    const inHand = await readable(holdingFile.get(file?.sha256));
    fields.set("file", inHand?.get("file") ?? (await askForFile("The file that trained this model", file?.bytes, place)));
  }
  if (rows.test > 0 && rows.train === rows.used) fields.set("test_file", await askForFile("The file that it was measured on", null, place));
  if (file && fields.get("file").size === file.bytes) holdingFile.set(file.sha256, fields);
  trainedWith.set(summary.model, fields);
  return fields;
}

/** `params` has every field in force. Those at their default are left out, since not all of them can apply. */
function givenFields({ params, cross_validation: tuning }, schema) {
  const text = (value) => (Array.isArray(value) ? joinList(value.map(String)) : typeof value === "object" && value ? JSON.stringify(value) : String(value ?? ""));
  const given = { ...params, C: tuning?.C?.length > 1 ? "auto" : params.C };
  const pairs = Object.entries(given).map(([name, value]) => [name, text(value)]);
  return pairs.filter(([name, value]) => name in schema && value && value !== text(schema[name].default));
}

/** Resolves to a file. One whose size is not the `bytes` expected has to be confirmed. */
function askForFile(label, bytes, { button, progress, problems }) {
  fill(problems);
  button.hidden = true;
  return new Promise((resolve, reject) => {
    const doubt = slot();
    const input = h("input", { type: "file", onchange: () => input.files[0] && check(input.files[0]) });
    function check(file) {
      if (!bytes || file.size === bytes) return resolve(file);
      const finding = `${file.name} has ${count(file.size)} bytes, and the file that trained this model had ${count(bytes)}.`;
      fill(doubt, h("p.notice", { role: "status" }, h("b", "That is another file. "), finding), h("button", { type: "button", onclick: () => resolve(file) }, "Use it anyway"));
    }
    const cancel = h("button.compact", { type: "button", onclick: () => reject(new DOMException("Cancelled", "AbortError")) }, "Cancel");
    announce(progress, field(label, input, "The service keeps no rows. The page keeps the file until it is reloaded."), doubt, cancel);
    input.focus();
  }).finally(() => {
    fill(progress);
    button.hidden = false;
  });
}
