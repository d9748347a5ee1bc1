// Numbers, dates and sorting in English and UTC. Locale data for more would double the engine's size.
"use strict";

const MONTHS =
  "January February March April May June July August September October November December";
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";
const CURRENCIES = { USD: "$", EUR: "€", GBP: "£", JPY: "¥", INR: "₹", KRW: "₩" };
/** Unicode's order for ASCII punctuation, which comes before digits and letters. */
const PUNCTUATION = "\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
const DATE = { year: "numeric", month: "numeric", day: "numeric" };
const TIME = { hour: "numeric", minute: "2-digit", second: "2-digit" };

/** @param {string} what */
function unsupported(what) {
  return new RangeError(`${what} is not available in this sandbox, which has en-US and UTC only`);
}

/** Refuses what would otherwise come out wrong. @param {any} locale @param {object} options @param {string[]} known */
function check(locale, options, known) {
  if (!/^(en(-US)?|default|)$/i.test(String(locale ?? ""))) throw unsupported(`Locale ${locale}`);
  const other = Object.keys(options).find((key) => !known.includes(key));
  if (other) throw unsupported(`Option ${other}`);
}

/** Rounds the number as it is written, halves away from zero. @param {number} value @param {number} places */
function fixed(value, places) {
  const [mantissa, exponent] = value.toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const shift = BigInt(Number(exponent) + places + 2 - digits.length);
  const tenfold = shift < 0 ? BigInt(digits) / 10n ** -shift : BigInt(digits) * 10n ** shift;
  const scaled = (tenfold + 5n) / 10n;
  const text = String(scaled).padStart(places + 1, "0");
  return [text.slice(0, text.length - places), text.slice(text.length - places)];
}

/** @param {number | bigint} value @param {any} [locale] @param {any} [options] */
function formatNumber(value, locale, options = {}) {
  const { style = "decimal", currency, useGrouping = true } = options;
  const digits = ["minimumFractionDigits", "maximumFractionDigits"];
  check(locale, options, ["style", "currency", "useGrouping", ...digits]);
  const usual = style === "currency" && !["JPY", "KRW"].includes(currency) ? 2 : 0;
  const least = options[digits[0]] ?? Math.min(usual, options[digits[1]] ?? usual);
  const most = options[digits[1]] ?? Math.max(least, style === "decimal" ? 3 : usual);
  if (Number.isNaN(value)) return "NaN";

  const size = value < 0 ? -value : value;
  const [whole, fraction] =
    typeof size === "bigint" || size === Infinity
      ? [String(size).replace("Infinity", "∞"), ""]
      : fixed(style === "percent" ? size * 100 : size, most);
  const decimals = fraction.replace(/0+$/, "").padEnd(least, "0");
  return [
    value < 0 ? "-" : "",
    style === "currency" ? (CURRENCIES[currency] ?? `${currency}\u00a0`) : "",
    useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole,
    decimals && `.${decimals}`,
    style === "percent" ? "%" : "",
  ].join("");
}

/** @param {number} value @param {string} [style] */
function digitsOf(value, style) {
  return style && (style === "2-digit" ? String(value % 100).padStart(2, "0") : String(value));
}

/** @param {string} names @param {number} index @param {string} [style] */
function nameOf(names, index, style) {
  return style && names.split(" ")[index].slice(0, { short: 3, narrow: 1 }[style]);
}

const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);

/** @param {Date} date @param {any} wanted */
function datePart(date, { weekday, year, month, day }) {
  const [years, days] = [digitsOf(date.getUTCFullYear(), year), digitsOf(date.getUTCDate(), day)];
  const text = ["long", "short", "narrow"].includes(month)
    ? joined(day ? ", " : " ", joined(" ", nameOf(MONTHS, date.getUTCMonth(), month), days), years)
    : joined("/", digitsOf(date.getUTCMonth() + 1, month), days, years);
  return joined(", ", nameOf(WEEKDAYS, date.getUTCDay(), weekday), text);
}

/** @param {Date} date @param {any} wanted */
function timePart(date, { hour, minute, second, hour12 = true }) {
  const hours = date.getUTCHours();
  const clock = joined(
    ":",
    hour12 ? digitsOf(hours % 12 || 12, hour) : digitsOf(hours, hour && "2-digit"),
    digitsOf(date.getUTCMinutes(), minute && "2-digit"),
    digitsOf(date.getUTCSeconds(), second && "2-digit"),
  );
  return joined(" ", clock, hour && hour12 && (hours < 12 ? "AM" : "PM"));
}

/** @param {object} defaults The fields shown when the caller names none. */
function dateFormatter(defaults) {
  return (date, locale, options = {}) => {
    const fields = ["weekday", ...Object.keys({ ...DATE, ...TIME })];
    check(locale, options, [...fields, "hour12", "timeZone"]);
    if ((options.timeZone ?? "UTC") !== "UTC") throw unsupported(`Time zone ${options.timeZone}`);
    if (Number.isNaN(+date)) return "Invalid Date";
    const wanted = fields.some((field) => options[field]) ? options : { ...defaults, ...options };
    const separator = wanted.month === "long" ? " at " : ", ";
    return joined(separator, datePart(date, wanted), timePart(date, wanted));
  };
}

/** @type {Map<string, string[]>} A sort asks for each key many times. */
const sortKeys = new Map();

/** Strings that order `text` by its letters, then its accents, then its case. */
function keysOf(text, numeric) {
  const id = `${Number(numeric)}${text}`;
  if (!sortKeys.has(id)) {
    const padded = numeric ? text.replace(/\d+/g, (run) => run.padStart(32, "0")) : text;
    const accented = padded.normalize("NFD");
    const bare = accented.replace(/[\u0300-\u036f]/g, "");
    const rank = (mark) => String.fromCharCode(PUNCTUATION.indexOf(mark) + 1);
    sortKeys.set(id, [
      bare.toLowerCase().replace(/[\t\n -/:-@[-`{-~]/g, rank),
      accented.toLowerCase(),
      bare.replace(/./gs, (letter) => (letter === letter.toLowerCase() ? "0" : "1")),
    ]);
  }
  return sortKeys.get(id);
}

/** @param {string} left @param {string} right @param {any} [locale] @param {any} [options] */
function compare(left, right, locale, options) {
  if (locale || options) check(locale, options ?? {}, ["numeric", "sensitivity"]);
  const [one, other] = [left, right].map((text) => keysOf(String(text), options?.numeric ?? false));
  const levels = { base: [0], accent: [0, 1], case: [0, 2] }[options?.sensitivity] ?? [0, 1, 2];
  const level = levels.find((index) => one[index] !== other[index]);
  if (level === undefined) return 0;
  return one[level] < other[level] ? -1 : 1;
}

module.exports = {
  methods: {
    String: { localeCompare: compare },
    Number: { toLocaleString: formatNumber },
    BigInt: { toLocaleString: formatNumber },
    Date: {
      toLocaleString: dateFormatter({ ...DATE, ...TIME }),
      toLocaleDateString: dateFormatter(DATE),
      toLocaleTimeString: dateFormatter(TIME),
    },
  },
  // Plain functions, since scripts call these both with `new` and without.
  Intl: {
    Collator: function (locale, options) {
      return { compare: (left, right) => compare(left, right, locale, options) };
    },
    NumberFormat: function (locale, options) {
      return { format: (value) => formatNumber(value, locale, options) };
    },
    DateTimeFormat: function (locale, options) {
      return {
        format: (date = Date.now()) => dateFormatter(DATE)(new Date(date), locale, options),
        resolvedOptions: () => ({ locale: "en-US", timeZone: "UTC", ...options }),
      };
    },
  },
};
