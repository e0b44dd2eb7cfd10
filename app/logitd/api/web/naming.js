// A new model's name: one that is proposed, what is wrong with one that is typed, and what it would replace.

import { get } from "./api.js";
import { AS_TYPED } from "./controls.js";
import { field, fill, h, slot } from "./dom.js";

const LONGEST = 64;
const EXAMPLE = "churn"; // the file that the calls in the README and in Swagger UI fit
const RULE = `A name is up to ${LONGEST} letters from a to z, digits, hyphens, underscores and dots, and starts with a letter or a digit.`;

/** `schema` is that of the field `name`. */
export function nameField({ pattern, default: usual }) {
  const [hint, notice] = [h("span"), slot()];
  const input = h("input", { required: true, ...AS_TYPED, oninput: explain });
  let [models, proposed, activate] = [[], "", "auto"];

  const liveVersion = () => models.find(({ name, live }) => live && name === input.value.trim());
  const isFree = (wanted) => !models.some(({ name }) => name === wanted);
  // If the service does not answer, the next request says so.
  const refresh = async () => ({ models } = await get("models").catch(() => ({ models })));

  function explain() {
    const name = input.value.trim();
    const fault = new RegExp(pattern).test(name) ? "" : RULE + (name && ` Try ${nameFrom(name)}.`);
    input.setCustomValidity(fault);
    const live = liveVersion();
    const ofOthers = isFree(usual) ? `Calls must name it. Those that name no model, like the README's, need the name ${usual}.` : "Training under the same name adds a version.";
    hint.textContent = name === usual ? "This name answers the calls that name no model, like those in the README." : ofOthers;
    fill(notice, fault ? h("p.notice.error", fault) : live && h("p.notice", { role: "status" }, h("b", "This name is in use. "), replacing(live, activate, name === usual)));
  }

  /**
   * The usual name goes to a service's first model and to the example, so that the README's calls find them.
   * It is never proposed where it is in use, nor in place of a name that cannot be spelled.
   */
  function nameFor(fileName) {
    const stem = fileName.replace(/(\.\w+)?(\.(gz|zip))?$/i, "");
    const own = nameFrom(stem);
    const isExpected = own === EXAMPLE ? isFree(own) : !models.length && own === spelled(stem);
    return isExpected && isFree(usual) ? usual : own === usual ? `${own}-${digest(fileName)}` : own;
  }

  return {
    element: field("Model name", input, hint),
    notice,
    value: () => input.value.trim(),
    /** Leaves a name that the user typed, unless it was for another table. */
    async propose(fileName, isNewTable) {
      await refresh();
      if (!isNewTable && input.value !== proposed) return;
      input.value = proposed = nameFor(fileName);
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

const unaccented = (text) => text.normalize("NFKD").replace(/(?<=[a-z])\p{M}+/giu, "");
const spelled = (text) => unaccented(text).replace(/[^\w.-]+/g, "-").replace(/^[_.-]+|[_.-]+$/g, "");

/** Where letters have to be dropped, a digest takes their place, so that different files still get different names. */
function nameFrom(text) {
  const name = spelled(text);
  const isWhole = name && name.length <= LONGEST && !/(?!\w)[\p{L}\p{N}]/u.test(unaccented(text));
  return isWhole ? name : `${name.slice(0, LONGEST - 8) || "model"}-${digest(text)}`;
}

/** FNV-1a, in at most seven characters. */
function digest(text) {
  const hash = new TextEncoder().encode(text.normalize()).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(36);
}
