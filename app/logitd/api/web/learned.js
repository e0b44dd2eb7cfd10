// The charts of what a model learned: each feature's effect, the strongest words, and what pairs add.

import { effectsCard } from "./effects.js";
import { pairsCard } from "./pairs.js";
import { strongestCard } from "./strongest.js";

/** `effects` is the answer of /effects. */
export function effectCards(summary, effects) {
  const charted = effects.features.filter(({ strongest, effects }) => !strongest && effects?.length);
  return [
    effects.features.filter(({ strongest }) => strongest).map((feature) => strongestCard(summary, feature)),
    charted.length > 0 && effectsCard(summary, { ...effects, features: charted }),
    effects.pairs.length > 0 && pairsCard(summary, effects),
  ];
}
