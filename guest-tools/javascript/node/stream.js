// Node's streams without back-pressure: a write is always taken.
"use strict";

const EventEmitter = require("events");

const later = (task) => void host.ticks.push(task);

/** Both halves of a stream. The classes below choose which are in use. */
class Stream extends EventEmitter {
  destroyed = false;
  /** @type {unknown[]} To be read; null marks the end. */
  #readable = [];
  /** @type {Array<(done: (error?: Error) => void) => void>} */
  #writes = [];
  #isFlowing = false;
  #isReading = false;
  #isWriting = false;
  #isScheduled = false;
  #decoder;
  #options;
  #openHalves;

  /** @param {any} options @param {number} halves */
  constructor(options, halves) {
    super();
    this.#options = options;
    this.#openHalves = halves;
    for (const name of ["read", "write", "final", "transform", "flush"]) {
      if (options[name]) this[`_${name}`] = options[name];
    }
    if (options.encoding) this.setEncoding(options.encoding);
    this.on("newListener", (event) => event === "data" && this.resume());
  }

  _read() {}

  /** @type {(chunk: any, encoding: string, done: (error?: Error) => void) => void} */
  _write() {
    throw new Error("The _write() method is not implemented");
  }

  _final(done) {
    done();
  }

  /** @param {Error} [error] */
  destroy(error) {
    if (this.destroyed) return this;
    this.destroyed = true;
    later(() => {
      if (error) this.emit("error", error);
      this.emit("close");
    });
    return this;
  }

  /** @param {string} event "end" or "finish" */
  #closeHalf(event) {
    this.emit(event);
    if (--this.#openHalves === 0) this.destroy();
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    const text = /^utf/i.test(encoding)
      ? new TextDecoder(encoding.replace(/^utf-?/i, "utf-"), { ignoreBOM: true })
      : undefined;
    this.#decoder = (bytes) => text?.decode(bytes, { stream: true }) ?? bytes.toString(encoding);
    return this;
  }

  /** @param {unknown} chunk */
  push(chunk) {
    const isBytes = !this.#options.objectMode && !this.#options.readableObjectMode;
    this.#readable.push(isBytes && typeof chunk === "string" ? Buffer.from(chunk) : chunk);
    this.#isReading = false;
    this.#scheduleFlow();
    return true;
  }

  pause() {
    this.#isFlowing = false;
    return this;
  }

  resume() {
    this.#isFlowing = true;
    this.#scheduleFlow();
    return this;
  }

  #scheduleFlow() {
    if (this.#isScheduled || !this.#isFlowing) return;
    this.#isScheduled = true;
    require("timers").setImmediate(() => {
      this.#isScheduled = false;
      this.#flow();
    });
  }

  #flow() {
    while (this.#isFlowing && !this.destroyed && this.#readable.length > 0) {
      const chunk = this.#readable.shift();
      if (chunk === null) {
        this.#isReading = true;
        return this.#closeHalf("end");
      }
      this.emit(
        "data",
        this.#decoder && chunk instanceof Uint8Array ? this.#decoder(chunk) : chunk,
      );
    }
    if (!this.#isFlowing || this.destroyed || this.#isReading) return;
    this.#isReading = true;
    try {
      this._read();
    } catch (error) {
      this.destroy(error);
    }
  }

  /** @param {any} target */
  pipe(target, { end = true } = {}) {
    this.on("data", (chunk) => target.write(chunk));
    if (end) this.on("end", () => target.end?.());
    return target;
  }

  async *[Symbol.asyncIterator]() {
    const chunks = [];
    let [isOver, failure, wake] = [false, undefined, () => {}];
    const on = (event, note) =>
      this.on(event, (value) => {
        note(value);
        wake();
      });
    on("data", (chunk) => chunks.push(chunk));
    on("error", (error) => (failure = error));
    on("close", () => (isOver = true));
    try {
      while (chunks.length > 0 || !isOver) {
        if (chunks.length > 0) yield* chunks.splice(0);
        else await new Promise((resolve) => (wake = () => resolve(undefined)));
      }
      if (failure) throw failure;
    } finally {
      this.destroy();
    }
  }

  /** @param {unknown} chunk @param {...any} rest an encoding and a callback, each optional */
  write(chunk, ...rest) {
    const { objectMode, writableObjectMode, decodeStrings = true } = this.#options;
    const callback = typeof rest.at(-1) === "function" ? rest.pop() : undefined;
    const toBytes = !objectMode && !writableObjectMode && (decodeStrings || rest[0]);
    const data = toBytes && typeof chunk === "string" ? Buffer.from(chunk, rest[0]) : chunk;
    this.#enqueue((done) => this._write(data, "buffer", done), callback);
    return true;
  }

  /** @param {...any} args a last chunk and a callback, each optional */
  end(...args) {
    if (typeof args.at(-1) === "function") this.once("finish", args.pop());
    if (args[0] !== undefined) this.write(args[0], args[1]);
    this.#enqueue(
      (done) => this._final(done),
      () => this.#closeHalf("finish"),
    );
    return this;
  }

  /** Runs the steps of writing one at a time, however late each says that it is done. */
  #enqueue(step, callback) {
    this.#writes.push((next) =>
      step((error) => {
        if (error) this.destroy(error);
        else if (callback) later(callback);
        next();
      }),
    );
    if (!this.#isWriting) this.#writeNext();
  }

  #writeNext() {
    this.#isWriting = true;
    while (this.#writes.length > 0 && !this.destroyed) {
      let [isDone, isWaiting] = [false, false];
      try {
        this.#writes.shift()(() => (isWaiting ? this.#writeNext() : (isDone = true)));
      } catch (error) {
        this.destroy(error);
      }
      isWaiting = !isDone;
      if (isWaiting) return;
    }
    this.#isWriting = false;
  }
}

class Readable extends Stream {
  constructor(options = {}) {
    super(options, 1);
  }

  /** @param {any} source a string, bytes, or an iterable of either kind */
  static from(source) {
    const isWhole = typeof source === "string" || source instanceof Uint8Array;
    const items = (async function* () {
      yield* isWhole ? [source] : source;
    })();
    const stream = new Readable({
      objectMode: true,
      read: () =>
        items.next().then(
          ({ value, done }) => stream.push(done ? null : value),
          (error) => stream.destroy(error),
        ),
    });
    return stream;
  }
}

class Writable extends Stream {
  constructor(options = {}) {
    super(options, 1);
  }
}

class Transform extends Stream {
  constructor(options = {}) {
    super(options, 2);
  }

  _transform(chunk, _encoding, done) {
    done(null, chunk);
  }

  _flush(done) {
    done();
  }

  /** The callback for `_transform` and `_flush`, which may carry output. */
  #pushing(done) {
    return (error, output) => {
      if (output !== undefined && output !== null) this.push(output);
      done(error);
    };
  }

  _write(chunk, encoding, done) {
    this._transform(chunk, encoding, this.#pushing(done));
  }

  _final(done) {
    this._flush(
      this.#pushing((error) => {
        if (!error) this.push(null);
        done(error);
      }),
    );
  }
}

/** @param {(...args: any[]) => Promise<unknown>} promised */
function withCallback(promised) {
  return (...args) => {
    const callback = args.pop();
    promised(...args).then(() => callback(), callback);
    return args.at(-1);
  };
}

const promises = require("stream/promises");

module.exports = {
  Stream,
  Readable,
  Writable,
  Transform,
  PassThrough: Transform,
  promises,
  pipeline: withCallback(promises.pipeline),
  finished: withCallback(promises.finished),
};
