"use strict";

/** @type {Timer[]} Soonest first. */
const queue = [];
let lastId = 0;

class Timer {
  id = ++lastId;
  keepsAlive = true;
  due = 0;

  /** @param {() => void} task @param {number} delay @param {boolean} repeats */
  constructor(task, delay, repeats) {
    this.task = task;
    this.delay = delay;
    this.repeats = repeats;
    this.schedule();
  }

  schedule() {
    this.due = clock() + this.delay;
    queue.splice(queue.findLastIndex((other) => other.due <= this.due) + 1, 0, this);
  }

  refresh() {
    clear(this);
    this.schedule();
    return this;
  }

  ref = () => Object.assign(this, { keepsAlive: true });
  unref = () => Object.assign(this, { keepsAlive: false });

  [Symbol.toPrimitive]() {
    return this.id;
  }
}

/** @type {number | undefined} */
let taskStart;

/** Stands still within a task, so that timers fire in the order of their delays however slow the engine is. */
function clock() {
  return (taskStart ??= host.now());
}

/** @param {Timer | number} timer */
function clear(timer) {
  const at = queue.findIndex((other) => other.id === Number(timer));
  if (at >= 0) queue.splice(at, 1);
}

/** @param {Function} callback @param {unknown[]} args */
function bound(callback, args) {
  if (typeof callback !== "function") throw new TypeError("The callback must be a function");
  return () => callback(...args);
}

const atLeastOne = (delay) => (delay >= 1 ? Number(delay) : 1);

module.exports = {
  setTimeout: (callback, delay, ...args) =>
    new Timer(bound(callback, args), atLeastOne(delay), false),
  setInterval: (callback, delay, ...args) =>
    new Timer(bound(callback, args), atLeastOne(delay), true),
  setImmediate: (callback, ...args) => new Timer(bound(callback, args), 0, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
  /** For the event loop: sleeps until a timer is due and gives its task; nothing when none is left. */
  waitForNext() {
    if (!queue.some((timer) => timer.keepsAlive)) return undefined;
    const timer = queue.shift();
    const wait = Math.ceil(timer.due - host.now());
    if (wait > 0) host.sleep(Math.min(wait, 2 ** 31 - 1));
    taskStart = host.now();
    if (timer.repeats) timer.schedule();
    return timer.task;
  },
};
