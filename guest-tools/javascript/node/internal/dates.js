// The spellings of a date that Node takes beyond the standard's, which are all that the engine does.
"use strict";

const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const TIME =
  /(?:T|,?\s+)(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?\s*([ap]m)?\s*(?:Z|GMT|UTC)?(?:([+-]\d\d):?(\d\d)?)?\s*(?:\(.*\))?$/i;
const DAYS = [
  /^(?<year>\d{4})[-/.](?<month>\d\d?)(?:[-/.](?<day>\d\d?))?$/,
  /^(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.](?<year>\d{4}|\d\d)$/,
  /^(?<month>[a-z]{3,})\.? +(?:(?<day>\d\d?),? +)?(?<year>\d{4})$/i,
  /^(?<day>\d\d?)[-/ ]+(?<month>[a-z]{3,})[-/, ]+(?<year>\d{4})$/i,
];

/** @param {string} text @returns {number} milliseconds, or NaN */
module.exports = function parse(text) {
  const whole = text.trim().replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +/i, "");
  const [
    time = "",
    hour = 0,
    minute = 0,
    second = 0,
    fraction = 0,
    half,
    zone = "0",
    zoneMinutes = 0,
  ] = whole.match(TIME) ?? [];
  const rest = whole.slice(0, whole.length - time.length);
  const {
    year,
    month = "",
    day = 1,
  } = DAYS.map((form) => rest.match(form)).find(Boolean)?.groups ?? {};
  const months = Number(month) || MONTHS.indexOf(month.slice(0, 3).toLowerCase()) + 1;
  const isValid = months >= 1 && months <= 12 && +day >= 1 && +day <= 31;
  if (!isValid || +hour > 24 || +minute > 59 || +second > 59) return NaN;

  const hours = half ? (+hour % 12) + (/p/i.test(half) ? 12 : 0) : +hour;
  const offset = +zone * 60 + (zone.startsWith("-") ? -zoneMinutes : +zoneMinutes);
  const milliseconds = Number(String(fraction).slice(1, 4).padEnd(3, "0"));
  const years = +year < 50 ? +year + 2000 : +year;
  return Date.UTC(years, months - 1, +day, hours, +minute - offset, +second, milliseconds);
};
