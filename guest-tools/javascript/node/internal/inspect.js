// Shows values as Node's console does, line breaks included.
"use strict";

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const ESCAPES = { "\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f", "\\": "\\\\" };
const WIDE =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60]|\p{Emoji_Presentation}/gu;

/**
 * @typedef {object} View The options, and the state of one walk over a value.
 * @property {number | null} depth
 * @property {number} breakLength
 * @property {number | null} maxArrayLength
 * @property {number | boolean} compact
 * @property {number} indent
 * @property {number} lastLevel The level of the object that was opened last.
 * @property {object[]} parents
 * @property {object[]} circular
 */

/** Columns in a terminal. @param {string} text */
function width(text) {
  return /[^ -~]/.test(text)
    ? text.replace(WIDE, "xx").replace(/\p{Mn}/gu, "").length
    : text.length;
}

/** @param {string} text */
function quote(text) {
  const mark = ["'", '"', "`"].find((candidate) => !text.includes(candidate)) ?? "'";
  const hex = (found) => `\\x${found.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  const escaped = text.replace(/[^ -[\]-~\xa0-\uffff]/g, (found) => ESCAPES[found] ?? hex(found));
  return mark + escaped.replaceAll(mark, `\\${mark}`) + mark;
}

/** @param {unknown} value @param {View} view */
function primitive(value, view) {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value);
  const fits = value.length <= Math.max(16, view.breakLength - view.indent - 4);
  if (fits || view.compact === true) return quote(value);
  return value
    .split(/(?<=\n)/)
    .map(quote)
    .join(` +\n${" ".repeat(view.indent + 2)}`);
}

/** What stands before an object's braces, or for all of it if it has no properties. */
function summary(value, name, view) {
  if (typeof value === "function") {
    const isClass = Object.getOwnPropertyDescriptor(value, "prototype")?.writable === false;
    if (!isClass || globalThis[value.name] === value) {
      return `[${name}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
    }
    const parent = Object.getPrototypeOf(value).name;
    return `[class ${value.name || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
  }
  if (value instanceof Date) return Number.isNaN(+value) ? "Invalid Date" : value.toISOString();
  if (value instanceof RegExp) return String(value);
  if (value instanceof Error) {
    return String(value.stack).replaceAll("\n", `\n${" ".repeat(view.indent)}`);
  }
  const isBoxed = [Number, String, Boolean].some((kind) => value instanceof kind);
  return isBoxed ? `[${name}: ${primitive(value.valueOf(), view)}]` : "";
}

/** The elements of an array, with its holes counted. */
function elements(list, limit, child) {
  const shown = [];
  let index = 0;
  while (index < list.length && shown.length < limit) {
    const start = index;
    while (index < list.length && !(index in list)) index++;
    const holes = index - start;
    shown.push(holes ? `<${holes} empty item${holes > 1 ? "s" : ""}>` : child(list[index++]));
  }
  const left = list.length - index;
  return left > 0 ? [...shown, `... ${left} more item${left > 1 ? "s" : ""}`] : shown;
}

/** @param {any} value @param {View} view @param {number} level @returns {string} */
function show(value, view, level) {
  if (Object(value) !== value) return primitive(value, view);
  if (typeof value[CUSTOM] === "function" && value.constructor?.prototype !== value) {
    const custom = value[CUSTOM](view.depth - level, view, inspect);
    if (custom !== value) return typeof custom === "string" ? custom : show(custom, view, level);
  }
  if (view.parents.includes(value)) {
    if (!view.circular.includes(value)) view.circular.push(value);
    return `[Circular *${view.circular.indexOf(value) + 1}]`;
  }
  const prototype = Object.getPrototypeOf(value);
  const name = prototype ? prototype.constructor?.name || "Object" : "Object: null prototype";
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
  /** @type {any} */
  const size = isList
    ? value.length
    : value instanceof Map || value instanceof Set
      ? value.size
      : -1;
  const keys = ownKeys(value, isList);
  let base = summary(value, name, view);
  if (base && keys.length === 0) return base;

  const [open, close] = isList ? "[]" : "{}";
  const opening = (base ? "" : label(value, name, size)) + open;
  if (size <= 0 && keys.length === 0 && !(value instanceof Promise)) return opening + close;
  if (level > (view.depth ?? Infinity)) return `[${name}]`;

  view.parents.push(value);
  view.lastLevel = level;
  const child = (inner) => {
    view.indent += 2;
    const text = show(inner, view, level + 1);
    view.indent -= 2;
    return text;
  };
  const limit = view.maxArrayLength ?? Infinity;
  const items = isList ? elements(value, limit, child) : contents(value, limit, child);
  const parts = [...items, ...keys.map((key) => property(value, key, child))];
  view.parents.pop();

  const reference = view.circular.indexOf(value) + 1;
  if (reference) base = `<ref *${reference}> ${base}`.trimEnd();
  const head = base ? `${base} ${opening}` : opening;
  const rows = isList && parts.length > 6 && view.compact ? inColumns(parts, value, view) : parts;
  const length = parts.reduce((sum, part) => sum + part.length + 2, 10 + view.indent);
  const isShallow = view.compact === true || view.lastLevel - level < Number(view.compact);
  const fits = length + opening.length + base.length <= view.breakLength;
  if (rows === parts && isShallow && fits && ![head, ...parts].join().includes("\n")) {
    return `${head} ${parts.join(", ")} ${close}`;
  }
  const margin = `\n${" ".repeat(view.indent)}`;
  return `${head}${margin}  ${rows.join(`,${margin}  `)}${margin}${close}`;
}

/** @param {any} value @param {string} name @param {number} size negative if it has none */
function label(value, name, size) {
  if (!Object.getPrototypeOf(value)) return `[${name}] `;
  if (size >= 0) return name === "Array" ? "" : `${name}(${size}) `;
  const tag = value[Symbol.toStringTag];
  if (tag && tag !== name) return `${name} [${tag}] `;
  return name === "Object" ? "" : `${name} `;
}

/** @param {any} value @param {boolean} isList @returns {Array<string | symbol>} */
function ownKeys(value, isList) {
  const symbols = Object.getOwnPropertySymbols(value).filter((symbol) =>
    Object.prototype.propertyIsEnumerable.call(value, symbol),
  );
  const keys = ArrayBuffer.isView(value) || value instanceof String ? [] : Object.keys(value);
  // Indices come first, so an array's other keys are at the end.
  if (isList) return keys.slice(keys.findLastIndex((key) => /^\d+$/.test(key)) + 1);
  if (!(value instanceof Error)) return [...keys, ...symbols];
  const hidden = ["cause", "errors"].filter((key) => Object.hasOwn(value, key));
  return [...new Set([...keys, ...hidden])].filter((key) => !/^(name|message|stack)$/.test(key));
}

/** What a map, a set or a promise holds. */
function contents(value, limit, child) {
  if (value instanceof Set) return elements([...value], limit, child);
  if (value instanceof Map) {
    return elements([...value], limit, ([key, inner]) => `${child(key)} => ${child(inner)}`);
  }
  if (!(value instanceof Promise)) return [];
  const [state, result] = host.promiseState(value);
  if (state === "pending") return ["<pending>"];
  return [(state === "rejected" ? "<rejected> " : "") + child(result)];
}

/** @param {object} owner @param {string | symbol} key @param {(value: unknown) => string} child */
function property(owner, key, child) {
  const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(owner, key);
  const accessors = [get && "Getter", set && "Setter"].filter(Boolean).join("/");
  const text = accessors ? `[${accessors}]` : child(value);
  if (typeof key === "symbol" || !enumerable) return `[${String(key)}]: ${text}`;
  return `${/^[a-zA-Z_]\w*$/.test(key) ? key : quote(key)}: ${text}`;
}

/** Lays many short elements out as a rough square; gives `parts` back if they do not suit one. */
function inColumns(parts, list, view) {
  const isCut = parts.length > (view.maxArrayLength ?? Infinity);
  const items = isCut ? parts.slice(0, -1) : parts;
  const widths = items.map(width);
  const total = widths.reduce((sum, size) => sum + size + 2, 0);
  const widest = widths.reduce((left, right) => Math.max(left, right)) + 2;
  if (widest * 3 + view.indent >= view.breakLength || (total / widest <= 5 && widest > 8)) {
    return parts;
  }
  const cell = Math.max(widest - 3 - Math.sqrt(widest - total / parts.length), 1);
  const columns = Math.min(
    Math.round(Math.sqrt(2.5 * cell * items.length) / cell),
    Math.floor((view.breakLength - view.indent) / widest),
    Number(view.compact) * 4,
    15,
  );
  if (columns <= 1) return parts;

  const sizes = Array(columns).fill(0);
  widths.forEach(
    (size, index) => (sizes[index % columns] = Math.max(sizes[index % columns], size)),
  );
  const toRight = parts.every((_, index) => ["number", "bigint"].includes(typeof list[index]));
  const rows = [];
  for (let start = 0; start < items.length; start += columns) {
    const cells = items.slice(start, start + columns).map((item, column, row) => {
      const gap = " ".repeat(sizes[column] - widths[start + column]);
      if (column === row.length - 1) return toRight ? gap + item : item;
      return toRight ? `${gap}${item}, ` : `${item}, ${gap}`;
    });
    rows.push(cells.join(""));
  }
  return isCut ? [...rows, parts.at(-1)] : rows;
}

/** @param {unknown} value @param {Partial<View> | boolean} [options] @param {number | null} [depth] */
function inspect(value, options, depth = 2) {
  const defaults = { depth, breakLength: 80, maxArrayLength: 100, compact: 3 };
  const state = { indent: 0, lastLevel: 0, parents: [], circular: [] };
  return show(value, { ...defaults, ...Object(options), ...state }, 0);
}
inspect.custom = CUSTOM;

/** @type {Record<string, (value: any) => string>} */
const PLACEHOLDERS = {
  s(value) {
    const hasText = typeof value !== "object" || value?.toString !== Object.prototype.toString;
    const isPlain = typeof value !== "bigint" && hasText && !Array.isArray(value);
    return isPlain ? String(value) : inspect(value, { depth: 0 });
  },
  d: (value) => inspect(typeof value === "bigint" ? value : Number(value)),
  i: (value) => inspect(typeof value === "bigint" ? value : parseInt(value)),
  f: (value) => inspect(parseFloat(value)),
  j: (value) => JSON.stringify(value),
  o: (value) => inspect(value, { depth: 4 }),
  O: (value) => inspect(value),
  c: () => "",
};

/** @param {...unknown} values */
function format(...values) {
  if (typeof values[0] === "string" && values.length > 1) {
    values[0] = values[0].replace(/%([sdifjoOc%])/g, (found, letter) => {
      if (letter === "%") return "%";
      return values.length > 1 ? PLACEHOLDERS[letter](values.splice(1, 1)[0]) : found;
    });
  }
  return values.map((value) => (typeof value === "string" ? value : inspect(value))).join(" ");
}

module.exports = { inspect, format, width };
