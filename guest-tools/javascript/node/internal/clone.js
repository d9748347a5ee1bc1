"use strict";

/** @param {any} value @param {Map<object, object>} copies @returns {any} */
function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol") {
    const error = new Error(`${String(value)} could not be cloned.`);
    throw Object.assign(error, { name: "DataCloneError" });
  }
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof Error) return new (globalThis[value.name] ?? Error)(value.message);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) return new globalThis[value[Symbol.toStringTag]](value);

  const kind = [Map, Set, Array].find((known) => value instanceof known) ?? Object;
  /** @type {any} */
  const copy = Reflect.construct(kind, []);
  copies.set(value, copy);
  if (kind === Map)
    value.forEach((inner, key) => copy.set(clone(key, copies), clone(inner, copies)));
  else if (kind === Set) value.forEach((inner) => copy.add(clone(inner, copies)));
  else for (const key of Object.keys(value)) copy[key] = clone(value[key], copies);
  return copy;
}

module.exports.structuredClone = (value) => clone(value, new Map());
