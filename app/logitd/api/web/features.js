// What a model learned: each feature's effect, the strongest words, what pairs add, and the odds ratios.

import { get } from "./api.js";
import { effectsCard } from "./effects.js";
import { oddsCard } from "./odds.js";
import { pairsCard } from "./pairs.js";
import { strongestCard } from "./strongest.js";

export async function featuresTab(summary) {
  const [effects, odds] = await Promise.all([get(`models/${summary.model}/effects`), oddsCard(summary)]);
  const charted = effects.features.filter(({ strongest }) => !strongest);
  return [
    effects.features.filter(({ strongest }) => strongest).map((feature) => strongestCard(summary, feature)),
    charted.length > 0 && effectsCard(summary, { ...effects, features: charted }),
    effects.pairs.length > 0 && pairsCard(summary, effects),
    odds,
  ];
}
