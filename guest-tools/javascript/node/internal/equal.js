"use strict";

const isObject = (value) => typeof value === "object" && value !== null;

/**
 * Deep equality as `assert` has it.
 * @param {any} left @param {any} right @param {boolean} strict
 * @param {Map<object, object>} [comparing] The pairs in progress, which end a cycle.
 * @returns {boolean}
 */
function equal(left, right, strict, comparing = new Map()) {
  if (Object.is(left, right)) return true;
  if (!isObject(left) || !isObject(right)) {
    return !strict && !isObject(left) && !isObject(right) && left == right;
  }
  if (comparing.get(left) === right) return true;
  const kind = strict ? Object.getPrototypeOf : (value) => Object.prototype.toString.call(value);
  if (kind(left) !== kind(right)) return false;

  comparing.set(left, right);
  const same = (one, other) => equal(one, other, strict, comparing);
  const keys = Object.keys(left);
  const result =
    sameInside(left, right, same) &&
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && same(left[key], right[key]));
  comparing.delete(left);
  return result;
}

/** Compares what is not in an object's properties. */
function sameInside(left, right, same) {
  if (Array.isArray(left)) return left.length === right.length;
  if (left instanceof RegExp || left instanceof Error) return String(left) === String(right);
  if ([Date, Number, String, Boolean].some((kind) => left instanceof kind)) {
    return Object.is(left.valueOf(), right.valueOf());
  }
  if (!(left instanceof Map || left instanceof Set)) return true;
  const unmatched = new Map(right.entries());
  const take = ([key, value]) => {
    const candidates = isObject(key) ? [...unmatched.keys()] : [key];
    return candidates.some(
      (other) => same(key, other) && same(value, unmatched.get(other)) && unmatched.delete(other),
    );
  };
  return left.size === right.size && [...left.entries()].every(take);
}

module.exports = equal;
