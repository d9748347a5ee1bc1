// Needs no grant at all: it sees only its arguments.

/** @typedef {{path: string, before: string | null, after: string | null}} Change */

/**
 * @param {string} before
 * @param {string} after
 * @returns {Change[]}
 */
export function jsonDiff(before, after) {
  return compare("", parse("before", before), parse("after", after));
}

/**
 * @param {string} name
 * @param {string} text
 * @returns {unknown}
 */
function parse(name, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw `\`${name}\` is not JSON: ${error}`;
  }
}

/**
 * @param {string} path
 * @param {unknown} before
 * @param {unknown} after
 * @returns {Change[]}
 */
function compare(path, before, after) {
  const [old, now] = [members(before), members(after)];
  if (old && now && Array.isArray(before) === Array.isArray(after)) {
    return [...new Set([...old.keys(), ...now.keys()])].flatMap((key) => {
      const step = key.replaceAll("~", "~0").replaceAll("/", "~1");
      return compare(`${path}/${step}`, old.get(key), now.get(key));
    });
  }
  if (before === after) return [];
  return [{ path, before: JSON.stringify(before) ?? null, after: JSON.stringify(after) ?? null }];
}

/**
 * @param {unknown} value
 * @returns {Map<string, unknown> | null}
 */
function members(value) {
  return typeof value === "object" && value !== null ? new Map(Object.entries(value)) : null;
}
