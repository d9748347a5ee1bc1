// Reads a stream by lines. There is no terminal, so nothing here asks a question.
"use strict";

const EventEmitter = require("events");

class Interface extends EventEmitter {
  #input;
  #isClosed = false;

  /** @param {any} input */
  constructor(input) {
    super();
    this.#input = input;
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    let partial = "";
    let wasReturn = false;
    input.on("data", (chunk) => {
      let text = typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true });
      if (wasReturn && text.startsWith("\n")) text = text.slice(1);
      wasReturn = text.endsWith("\r");
      const lines = text.replaceAll("\r\n", "\n").replaceAll("\r", "\n").split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines) this.emit("line", line);
    });
    input.on("error", (error) => this.emit("error", error));
    input.on("end", () => {
      if (partial) this.emit("line", partial);
      this.close();
    });
  }

  close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#input.pause();
    this.emit("close");
  }

  question() {
    throw new Error("A script in this sandbox has no input to ask for.");
  }

  [Symbol.asyncIterator]() {
    const lines = new (require("stream").Readable)({ objectMode: true });
    this.on("line", (line) => lines.push(line));
    this.on("close", () => lines.push(null));
    this.on("error", (error) => lines.destroy(error));
    return lines[Symbol.asyncIterator]();
  }
}

module.exports = {
  Interface,
  createInterface: (options) => new Interface(options.input ?? options),
};
