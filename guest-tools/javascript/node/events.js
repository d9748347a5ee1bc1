"use strict";

class EventEmitter {
  /** @type {Map<string | symbol, Array<{listener: Function, once: boolean}>>} */
  #listeners = new Map();

  #add(event, listener, { once = false, first = false }) {
    const [entry, others] = [{ listener, once }, this.#listeners.get(event) ?? []];
    this.#listeners.set(event, first ? [entry, ...others] : [...others, entry]);
    this.emit("newListener", event, listener);
    return this;
  }

  on(event, listener) {
    return this.#add(event, listener, {});
  }

  addListener(event, listener) {
    return this.on(event, listener);
  }

  prependListener(event, listener) {
    return this.#add(event, listener, { first: true });
  }

  once(event, listener) {
    return this.#add(event, listener, { once: true });
  }

  off(event, listener) {
    const entries = this.#listeners.get(event) ?? [];
    const at = entries.findLastIndex((entry) => entry.listener === listener);
    if (at >= 0) this.#listeners.set(event, entries.toSpliced(at, 1));
    return this;
  }

  removeListener(event, listener) {
    return this.off(event, listener);
  }

  removeAllListeners(event) {
    if (event === undefined) this.#listeners.clear();
    else this.#listeners.delete(event);
    return this;
  }

  /** @param {string | symbol} event @param {...unknown} args @returns {boolean} whether anything listened */
  emit(event, ...args) {
    const entries = this.#listeners.get(event) ?? [];
    if (event === "error" && entries.length === 0) throw args[0];
    for (const { listener, once } of entries) {
      if (once) this.off(event, listener);
      listener.apply(this, args);
    }
    return entries.length > 0;
  }

  listeners(event) {
    return (this.#listeners.get(event) ?? []).map((entry) => entry.listener);
  }

  listenerCount(event) {
    return this.listeners(event).length;
  }

  eventNames() {
    return [...this.#listeners.keys()].filter((event) => this.listenerCount(event) > 0);
  }

  /** There is no limit to raise. */
  setMaxListeners() {
    return this;
  }
}

/** @param {EventEmitter} emitter @param {string} event @returns {Promise<unknown[]>} */
function once(emitter, event) {
  return new Promise((resolve, reject) => {
    emitter.once(event, (...args) => {
      emitter.off("error", reject);
      resolve(args);
    });
    if (event !== "error") emitter.once("error", reject);
  });
}

module.exports = Object.assign(EventEmitter, { EventEmitter, once });
