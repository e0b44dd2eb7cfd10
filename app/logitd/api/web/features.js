// What a model learned: each feature's effect, what pairs add, and the odds ratios.

import { get } from "./api.js";
import { effectsCard } from "./effects.js";
import { oddsCard } from "./odds.js";
import { pairsCard } from "./pairs.js";

export async function featuresTab(summary) {
  const [effects, odds] = await Promise.all([get(`models/${summary.model}/effects`), oddsCard(summary)]);
  return [effectsCard(summary, effects), effects.pairs.length > 0 && pairsCard(summary, effects), odds];
}
