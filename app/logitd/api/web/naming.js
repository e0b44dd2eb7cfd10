// A new model's name: one that is proposed, what is wrong with one that is typed, and what it would replace.

import { get } from "./api.js";
import { AS_TYPED } from "./controls.js";
import { field, fill, h, slot } from "./dom.js";

const LONGEST = 64;
const RULE = `A name is up to ${LONGEST} letters from a to z, digits, hyphens, underscores and dots, and starts with a letter or a digit.`;

/** `schema` is that of the field `name`. */
export function nameField({ pattern, default: usual }) {
  const [hint, notice] = [h("span"), slot()];
  const input = h("input", { required: true, ...AS_TYPED, oninput: explain });
  let [models, proposed, activate] = [[], "", "auto"];

  const liveVersion = () => models.find(({ name, live }) => live && name === input.value.trim());
  // If the service does not answer, the next request says so.
  const refresh = async () => ({ models } = await get("models").catch(() => ({ models })));

  function explain() {
    const name = input.value.trim();
    const fault = new RegExp(pattern).test(name) ? "" : RULE + (name && ` Try ${nameFrom(name)}.`);
    input.setCustomValidity(fault);
    const live = liveVersion();
    hint.textContent = name === usual ? "This name answers the calls that name no model, like those in the README." : "Training under the same name adds a version.";
    fill(notice, fault ? h("p.notice.error", fault) : live && h("p.notice", { role: "status" }, h("b", "This name is in use. "), replacing(live, activate, name === usual)));
  }

  return {
    element: field("Model name", input, hint),
    notice,
    value: () => input.value.trim(),
    /** Leaves a name that the user typed, unless it was for another table. */
    async propose(fileName, isNewTable) {
      await refresh();
      if (!isNewTable && input.value !== proposed) return;
      const own = nameFrom(fileName.replace(/(\.\w+)?(\.(gz|zip))?$/i, ""));
      // A service's first model takes the usual name, so that the README's and Swagger's calls find it. No later one does.
      input.value = proposed = !models.length ? usual : own === usual ? `${own}-${digest(fileName)}` : own;
      explain();
    },
    /** False if the name has come into use since the user last saw it, which is now said. */
    async isAsShown() {
      const wasFree = !liveVersion();
      await refresh();
      explain();
      if (wasFree && liveVersion()) notice.scrollIntoView({ block: "nearest" });
      return !(wasFree && liveVersion());
    },
    update(now) {
      ({ models = models, activate = activate } = now);
      if (input.value) explain();
    },
  };
}

function replacing({ name, version, target }, activate, isUsual) {
  const live = `version ${version} of ${name}, which is live${target ? ` and predicts ${target}` : ""}`;
  if (activate === "false") return `The new version will be stored beside ${live}.`;
  const unless = activate === "auto" && !isUsual ? ", unless it would break that version's clients" : "";
  return `The new version will replace ${live}${unless}. Choose another name to keep both live.`;
}

/** Where letters have to be dropped, a digest takes their place, so that different files still get different names. */
function nameFrom(text) {
  const unaccented = text.normalize("NFKD").replace(/(?<=[a-z])\p{M}+/giu, "");
  const name = unaccented.replace(/[^\w.-]+/g, "-").replace(/^[_.-]+|[_.-]+$/g, "");
  const isWhole = name && name.length <= LONGEST && !/(?!\w)[\p{L}\p{N}]/u.test(unaccented);
  return isWhole ? name : `${name.slice(0, LONGEST - 8) || "model"}-${digest(text)}`;
}

/** FNV-1a, in at most seven characters. */
function digest(text) {
  const hash = new TextEncoder().encode(text.normalize()).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(36);
}
