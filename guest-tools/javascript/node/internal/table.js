// The text of console.table.
"use strict";

const { inspect, width } = require("internal/inspect");

const isObject = (value) => typeof value === "object" && value !== null;

/** @param {unknown} value */
function cell(value) {
  const isLarge = isObject(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: isLarge ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** @param {any} data @param {string[]} [only] @returns {string[][]} the heading, then the rows */
function grid(data, only) {
  if (data instanceof Map || data instanceof Set) {
    const heading = ["(iteration index)", ...(data instanceof Map ? ["Key"] : []), "Values"];
    const cells = (entry) => (data instanceof Map ? entry.map(cell) : [cell(entry)]);
    return [heading, ...[...data].map((entry, index) => [String(index), ...cells(entry)])];
  }
  const rows = Object.entries(data);
  const records = rows.map(([, row]) => row).filter(isObject);
  const keys = only ?? Object.keys(Object.assign({}, ...records));
  const hasValues = records.length < rows.length;
  return [
    ["(index)", ...keys, ...(hasValues ? ["Values"] : [])],
    ...rows.map(([index, row]) => [
      index,
      ...keys.map((key) => (isObject(row) && Object.hasOwn(row, key) ? cell(row[key]) : "")),
      ...(hasValues ? [isObject(row) ? "" : cell(row)] : []),
    ]),
  ];
}

/** @param {unknown} data @param {string[]} [only] */
module.exports = function table(data, only) {
  if (!isObject(data)) return data;
  const [heading, ...rows] = grid(data, only);
  const widths = heading.map((title, column) =>
    rows.reduce((widest, row) => Math.max(widest, width(row[column])), width(title)),
  );
  const pad = (text, column) => text + " ".repeat(widths[column] - width(text));
  const line = (row) => `│ ${row.map(pad).join(" │ ")} │`;
  const rule = (left, middle, right) =>
    left + widths.map((size) => "─".repeat(size + 2)).join(middle) + right;
  return [
    rule("┌", "┬", "┐"),
    line(heading),
    rule("├", "┼", "┤"),
    ...rows.map(line),
    rule("└", "┴", "┘"),
  ].join("\n");
};
