"use strict";

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return new Uint8Array(host.encode(String(text)));
  }
}

class TextDecoder {
  /** The bytes of a character that the last chunk left unfinished. */
  #held = new Uint8Array();
  #isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    this.encoding = host.encodingName(label);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBuffer | ArrayBufferView} [input] */
  decode(input = new Uint8Array(), { stream = false } = {}) {
    const chunk = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const bytes = new Uint8Array(this.#held.length + chunk.length);
    bytes.set(this.#held);
    bytes.set(chunk, this.#held.length);

    let end = bytes.length;
    const upTo = (length) => host.decode(bytes.subarray(0, length), this.encoding);
    let [text, isDamaged] = upTo(end);
    while (stream && text.endsWith("\uFFFD") && bytes.length - end < 3) {
      [text, isDamaged] = upTo(--end);
    }
    this.#held = bytes.slice(end);
    if (isDamaged && this.fatal) {
      throw new TypeError(`The encoded data was not valid for encoding ${this.encoding}`);
    }
    const hasMark = this.#isAtStart && !this.ignoreBOM && text.startsWith("\uFEFF");
    this.#isAtStart = !stream || (this.#isAtStart && text === "");
    return hasMark ? text.slice(1) : text;
  }
}

module.exports = { TextEncoder, TextDecoder };
