// HTTP through the host. QuickJS has no `fetch`.

import handler from "wasi:http/outgoing-handler@0.2.12";
import types from "wasi:http/types@0.2.12";

const WRITE_BYTES = 4096;
const READ_BYTES = 8192n;

/**
 * Sends one request, or throws a string. Bodies are UTF-8 text. Redirects are not followed.
 * @param {string} method
 * @param {string} url
 * @param {Record<string, string>} [headers]
 * @param {string} [body]
 * @returns {{status: number, body: string}}
 */
export function request(method, url, headers = {}, body = "") {
  try {
    return send(prepare(method, url, headers), encode(body));
  } catch (error) {
    throw `${method} ${url} failed: ${tagOf(error) ?? error}`;
  }
}

/**
 * @param {string} method
 * @param {string} url
 * @param {Record<string, string>} headers
 */
function prepare(method, url, headers) {
  const parts = /^(https?):\/\/([^/?#]+)\/?([^#]*)/.exec(url);
  if (!parts) throw "not an http or https URL";
  const fields = new types.Fields();
  for (const [name, value] of Object.entries(headers)) fields.append(name, encode(value));
  const outgoing = new types.OutgoingRequest(fields);
  outgoing.setMethod({ tag: "other", val: method });
  outgoing.setScheme({ tag: parts[1].toUpperCase() });
  outgoing.setAuthority(parts[2]);
  outgoing.setPathWithQuery(`/${parts[3]}`);
  return outgoing;
}

/**
 * @param {ReturnType<typeof prepare>} outgoing
 * @param {Uint8Array} content
 */
function send(outgoing, content) {
  const body = outgoing.body();
  const pending = handler.handle(outgoing, null);
  const stream = body.write();
  for (let start = 0; start < content.length; start += WRITE_BYTES) {
    stream.blockingWriteAndFlush(content.slice(start, start + WRITE_BYTES));
  }
  stream[Symbol.dispose]();
  types.OutgoingBody.finish(body, null);

  pending.subscribe().block();
  const reply = pending.get().val;
  if (reply.tag === "err") throw reply.val;
  const incoming = reply.val.consume();
  return { status: reply.val.status(), body: readText(incoming.stream()) };
}

/** @param {{blockingRead(length: bigint): Uint8Array}} stream */
function readText(stream) {
  const chunks = [];
  try {
    for (;;) chunks.push(String.fromCharCode(...stream.blockingRead(READ_BYTES)));
  } catch (error) {
    if (tagOf(error) !== "closed") throw error;
  }
  // There is no TextDecoder or TextEncoder, but the URI functions speak UTF-8.
  return decodeURIComponent(escape(chunks.join("")));
}

/** @param {string} text */
function encode(text) {
  return Uint8Array.from(unescape(encodeURIComponent(text)), (byte) => byte.charCodeAt(0));
}

/**
 * The case of a WIT variant that was thrown.
 * @param {any} error
 * @returns {string | undefined}
 */
function tagOf(error) {
  return (error?.payload ?? error)?.tag;
}
