// What a summary says about the kind of model.

/** On few rows `expand=auto` picks another expansion, and the summary then names that one. */
export const isAdditive = ({ params }) => params.expand === "auto";

export const isOrdinal = ({ params }) => params.order?.length > 0;

export const isScorecard = ({ params }) => params.expand === "bins";

/** What has effects of its own: the positive class, each class, or with `order` the higher classes together. */
export const outputsOf = (summary) => (isOrdinal(summary) ? ["a higher class"] : (summary.positive === null ? summary.classes : [summary.positive]).map(String));

/** A class in a sentence. "The log-odds of 1" would read as an amount. */
export const outcomeOf = ({ target, params }, label) => (params.trials_column ? "a success" : `${target} being ${label}`);

/** What a model's log-odds are of, or `ifMany` where each class has its own. */
export const subjectOf = (summary, ifMany) => (isOrdinal(summary) ? "a higher class" : summary.positive === null ? ifMany : outcomeOf(summary, summary.positive));

/** One output's part of what the API gives as a number, or as a list with one per class. */
export const ofOutput = (entry, index) => (Array.isArray(entry) ? entry[index] : entry);

/** Such a summary lists a feature per index, where /effects and /drift have one for them all. */
export const isLibsvm = ({ features }) => Boolean(features[0]?.is_sparse);

export const hasText = ({ features }) => features.some(({ kind }) => kind === "text");
