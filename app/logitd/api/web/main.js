// Which view the address names: #/train, #/models, or #/models/NAME@VERSION/TAB.

import { get } from "./api.js";
import { forgetDetachedCharts } from "./charts.js";
import { failure, fill, h } from "./dom.js";
import { modelList, modelPage } from "./models.js";
import { trainPage } from "./train.js";

const main = document.querySelector("main");
let visits = 0;

async function view([section, reference, tab]) {
  const { models } = await get("models");
  if (section === "train" || (!section && !models.length)) return ["train", await trainPage(models)];
  return ["models", reference ? await modelPage(models, decodeURIComponent(reference), tab) : modelList(models)];
}

async function show(event) {
  const visit = ++visits;
  main.setAttribute("aria-busy", "true");
  const [section, content] = await view(location.hash.split("/").slice(1)).catch((error) => [
    null,
    h("div.stack", failure(error), h("button", { onclick: show }, "Try again")),
  ]);
  if (visit !== visits) return; // the user has moved on

  const focused = document.activeElement.id;
  fill(main, content).removeAttribute("aria-busy");
  forgetDetachedCharts();
  document.title = [main.querySelector("h1")?.textContent, "logitd"].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  if (event?.isTrusted) scrollTo(0, 0);
  if (event) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
}

// The API's addresses are relative to the page's, so a path prefix needs its final slash.
history.replaceState(null, "", new URL(`../${location.search}${location.hash}`, import.meta.url));
addEventListener("hashchange", show);
show();
