// Numbers, dates and addresses as the page writes them.

const UNDEFINED = "–";
const SMALLEST_PERCENT = 0.0001;

export const fixed = (value, digits = 3) => (value == null ? UNDEFINED : value.toFixed(digits));
export const signed = (value, digits) => `${value > 0 ? "+" : ""}${fixed(value, digits)}`;
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const level = (label) => (label === "" ? "(empty)" : String(label));
export const instant = (daysSince1970) => new Date(Math.round(daysSince1970 * 864e5)).toISOString().slice(0, 19);
export const minute = (daysSince1970) => instant(daysSince1970).slice(0, 16);
export const day = (daysSince1970) => instant(daysSince1970).slice(0, 10);
export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const link = (reference, tab = "report") => `#/models/${reference}/${tab}`;

/** With `keepsZeros` 4.8 is 4.80, as in a paper's table. */
export function number(value, digits = 3, keepsZeros = false) {
  if (value == null) return UNDEFINED;
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e7)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits, minimumSignificantDigits: keepsZeros ? digits : 1 });
}

/** A share near 0 or 1 keeps two digits of its distance from there, so that it never reads as certain. */
export function percent(share) {
  if (share == null) return UNDEFINED;
  const gap = 100 * Math.min(share, 1 - share);
  if (gap <= 0 || gap >= 1) return `${(100 * share).toFixed(1)}%`;
  if (gap < SMALLEST_PERCENT) return share < 0.5 ? `<${SMALLEST_PERCENT}%` : `>${100 - SMALLEST_PERCENT}%`;
  return `${Number((100 * share).toFixed(1 - Math.floor(Math.log10(gap))))}%`;
}

/** A model's probability is never 0 or 1, though it may have been rounded to that. */
export const chance = (probability) => percent(Math.min(Math.max(probability, 1e-15), 1 - 1e-15));

/** For a ratio or a threshold: 1.0057 keeps two digits of its distance from 1. */
export function nearOne(value, keepsZeros = false) {
  const gap = Math.abs(value - 1);
  return number(value, gap > 0 && gap < 0.05 ? Math.min(Number(value > 1) + 1 - Math.floor(Math.log10(gap)), 12) : 3, keepsZeros);
}

/** Three decimals, or more where those would pass for 0 or 1. */
export function score(value) {
  const gap = Math.abs(value - Math.round(value));
  return gap > 1e-9 && gap < 5e-4 ? nearOne(value) : fixed(value);
}

/** Two decimals, or two digits of what is smaller. */
export const change = (value) => (value && Math.abs(value) < 0.01 ? `${value > 0 ? "+" : ""}${number(value, 2)}` : signed(value, 2));

export const pValue = (p) => (p != null && p < 0.001 ? "<0.001" : number(p, p < 0.01 ? 2 : 3, true));

/** A training field's value. */
export function setting(value) {
  if (Array.isArray(value)) return value.map(setting).join(", ") || UNDEFINED;
  if (value == null || typeof value === "number") return number(value, 6);
  return typeof value === "string" && value.trim() ? value : JSON.stringify(value, (_, part) => part ?? undefined);
}

/** Joins the sentences that apply. */
export const sentences = (...parts) => parts.filter(Boolean).join(" ");
