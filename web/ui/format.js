// Numbers and times, as people read them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const NUMBERS = new Intl.NumberFormat();
const MOMENTS = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const count = (number) => NUMBERS.format(number);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const moment = (ms) => (ms ? MOMENTS.format(ms) : "");

export const percent = (share) => `${Math.floor(100 * (share || 0))}%`;

export function bytes(number) {
  const power = Math.floor(Math.log2(Math.max(number, 1)) / 10);
  const scaled = number / 1024 ** power;
  return `${Number(scaled.toFixed(power && scaled < 100 ? 1 : 0))} ${UNITS[power]}`;
}

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 1) return `${Math.max(Math.round(ms), 0)} ms`;
  if (seconds < 60) return `${Number((ms / 1000).toFixed(1))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min${seconds % 60 ? ` ${seconds % 60} s` : ""}`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

// `"1755"` as `rwxr-xr-t`.
export function mode(octal) {
  const bits = Number.parseInt(octal, 8);
  const letters = [..."rwxrwxrwx"].map((letter, index) => (bits & (0o400 >> index) ? letter : "-"));
  if (bits & 0o1000) letters[8] = bits & 1 ? "t" : "T";
  return letters.join("");
}

export const inNaturalOrder = new Intl.Collator(undefined, { numeric: true }).compare;

// The items in groups, as `[key, items]` in the order of the keys.
export const grouped = (items, key) => [...Map.groupBy(items, key)].sort(([a], [b]) => inNaturalOrder(a, b));
