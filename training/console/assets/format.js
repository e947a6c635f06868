// Times are shown in the site's zone, wherever the browser is.
export const MINUTE = 60_000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
/** An answer older than this is no longer shown as the present. */
export const STALE_AFTER_MS = 6000;

const clocks = new Map();

/** An instant whose UTC fields read what the site's clocks did at `ms`. */
export function wallTime(ms, zone) {
  if (!clocks.has(zone)) {
    const timeZone = isZone(zone) ? zone : "UTC";
    clocks.set(zone, new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }));
  }
  const [, sign, hours = 0, minutes = 0] = clocks.get(zone).format(ms).match(/GMT(?:([+-])(\d+):(\d+))?/);
  return ms + (sign === "-" ? -1 : 1) * (hours * HOUR + minutes * MINUTE);
}

function isZone(timeZone) {
  try {
    return Boolean(new Intl.DateTimeFormat("en-US", { timeZone }));
  } catch {
    return false;
  }
}

const days = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", day: "numeric", month: "short" });
export const localIso = (ms, zone) => new Date(wallTime(ms, zone)).toISOString().slice(0, 19);
export const day = (ms, zone) => days.format(wallTime(ms, zone));
export const clock = (ms, zone, seconds = false) => localIso(ms, zone).slice(11, seconds ? 19 : 16);
export const moment = (ms, zone, seconds = false) =>
  (Number.isFinite(ms) ? `${day(ms, zone)} ${clock(ms, zone, seconds)}` : "an unknown time");

export function interval(start, end, zone) {
  return `${moment(start, zone)} to ${(day(start, zone) === day(end, zone) ? clock : moment)(end, zone)}`;
}

export function lasting(ms) {
  if (ms >= 2 * DAY) return `${Math.round(ms / DAY)} days`;
  if (ms >= HOUR) return `${Math.round(ms / (HOUR / 10)) / 10} h`;
  return ms >= MINUTE ? `${Math.round(ms / MINUTE)} min` : `${Math.round(ms / 1000)} s`;
}

export const ago = (seconds) => (seconds == null ? "" : seconds < 2 ? "just now" : `${lasting(1000 * seconds)} ago`);
export const number = (value) => String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));

/** A state as its word, and a number at the sensor's own precision. A count per step may be a fraction. */
export function reading(value, { kind, categories, unit = "", decimals }) {
  if (value == null) return "–";
  if (kind === "state") return (categories.length ? categories : ["off", "on"])[Number(value >= 0.5)];
  if (kind === "category") return categories[value] ?? "–";
  const isExact = kind === "measurement" || Number(value.toFixed(decimals)) === value;
  const digits = decimals == null || !isExact ? number(value) : value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "");
  return `${digits} ${unit}`.trim();
}
