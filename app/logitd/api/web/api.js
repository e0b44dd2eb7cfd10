// The public API. Addresses are relative, so the page also works behind a path prefix.

const KEY = "logitd-key";
// The service's own messages speak of headers, which a user of the page never sees.
const KEY_REFUSALS = {
  unauthorized: "That is not this service's key. Check that you copied all of it.",
  forbidden: "That key can only ask for predictions. The page needs the key that can also train.",
};
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export const get = (path) => json("GET", path);

export async function json(method, path, body, options) {
  const plain = body !== undefined && !(body instanceof FormData);
  const payload = plain ? new Blob([JSON.stringify(body)], { type: "application/json" }) : body;
  return JSON.parse(await (await request(method, path, payload, options)).response.text());
}

/** `fields` are pairs of name and value. */
export function form(fields) {
  const data = new FormData();
  for (const [name, value] of fields) data.append(name, value);
  return data;
}

/** Resolves to a finished XMLHttpRequest. A refusal is thrown with the service's message, `status` and `code`. */
export async function request(method, path, body, options = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const reply = await send(method, path, body, key, options);
    if (reply.status < 400) return reply;
    const problem = await reply.response.text().then(JSON.parse).catch(() => ({}));
    const refusal = (message) => Object.assign(new Error(message), { status: reply.status, code: problem.code });
    const aboutKey = KEY_REFUSALS[problem.code];
    if (!aboutKey) throw refusal(problem.detail ?? `The service answered ${reply.status} ${reply.statusText}.`);
    if (key !== sessionStorage.getItem(KEY)) continue;
    asking ??= askForKey(key && aboutKey).finally(() => (asking = null));
    if (!(await asking)) throw refusal("This service needs its key. Try again, and enter it.");
  }
}

// Not `fetch`, which cannot report an upload's progress.
function send(method, path, body, key, { onUpload, signal }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const reply = new XMLHttpRequest();
    reply.open(method, path);
    reply.responseType = "blob";
    if (key) reply.setRequestHeader("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`);
    if (onUpload) reply.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    reply.onload = () => resolve(reply);
    reply.onabort = () => reject(signal.reason);
    reply.onerror = () => {
      const file = body instanceof FormData ? " If the file has changed since you chose it, choose it again." : "";
      reject(new Error(`The service did not answer. Check that it is running.${file}`));
    };
    signal?.addEventListener("abort", () => reply.abort());
    reply.send(body instanceof FormData ? multipart(body) : body);
  });
}

/** A browser's own encoding turns every line break into CRLF, and a column's name must arrive as the file has it. */
function multipart(data) {
  const boundary = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const parts = [...data].flatMap(([name, value]) => {
    const file = value instanceof Blob ? `; filename="${encodeURIComponent(value.name)}"` : "";
    return [`--${boundary}\r\nContent-Disposition: form-data; name="${name}"${file}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

/** Whether a key was entered. */
function askForKey(refusal) {
  const dialog = document.querySelector("dialog");
  const [keyForm, alert] = [dialog.querySelector("form"), dialog.querySelector("[role=alert]")];
  keyForm.reset();
  alert.textContent = refusal;
  alert.hidden = !refusal;
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.oncancel = () => resolve(false);
    keyForm.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, keyForm.elements.key.value.trim());
      dialog.close();
      resolve(true);
    };
  });
}
