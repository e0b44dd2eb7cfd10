// Numbers, dates and addresses as the page writes them.

const UNDEFINED = "–";

export const percent = (share) => (share == null ? UNDEFINED : `${(100 * share).toFixed(1)}%`);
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

export function number(value, digits = 3) {
  if (value == null) return UNDEFINED;
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e7)) return Number(value.toPrecision(digits)).toExponential();
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}
