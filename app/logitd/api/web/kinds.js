// What a summary says about the kind of model.

/** On few rows `expand=auto` picks another expansion, and the summary then names that one. */
export const isAdditive = ({ params }) => params.expand === "auto";

/** The classes that have effects of their own. */
export const outputsOf = ({ positive, classes }) => (positive === null ? classes : [positive]).map(String);

/** One output's part of what the API gives as a number, or as a list with one per class. */
export const ofOutput = (entry, index) => (Array.isArray(entry) ? entry[index] : entry);

/** Such a summary lists a feature per index, where /effects and /drift have one for them all. */
export const isLibsvm = ({ features }) => Boolean(features[0]?.is_sparse);

export const hasText = ({ features }) => features.some(({ kind }) => kind === "text");
