#include "wasi_http.h"

#include <stdlib.h>
#include <string.h>

#define HTTP(name) wasi_http_types_##name
#define STREAMS(name) wasi_io_streams_##name

enum { WRITE_BYTES = 4096, READ_BYTES = 65536 };

static tool_string_t text(const char *from) {
  return (tool_string_t){(uint8_t *)from, strlen(from)};
}

static bool skip_prefix(tool_string_t *url, const char *prefix) {
  size_t length = strlen(prefix);
  if (url->len < length || memcmp(url->ptr, prefix, length) != 0) return false;
  *url = (tool_string_t){url->ptr + length, url->len - length};
  return true;
}

static const char *prepare(http_request request, HTTP(own_outgoing_request_t) *outgoing) {
  HTTP(scheme_t) scheme = {.tag = WASI_HTTP_TYPES_SCHEME_HTTPS};
  if (skip_prefix(&request.url, "http://")) {
    scheme.tag = WASI_HTTP_TYPES_SCHEME_HTTP;
  } else if (!skip_prefix(&request.url, "https://")) {
    return "not an http or https URL";
  }
  tool_string_t authority = request.url, path = text("/");
  uint8_t *slash = memchr(authority.ptr, '/', authority.len);
  if (slash) {
    authority.len = (size_t)(slash - authority.ptr);
    path = (tool_string_t){slash, request.url.len - authority.len};
  }

  HTTP(own_fields_t) fields = HTTP(constructor_fields)();
  for (const char *const *header = request.headers; header && *header; header += 2) {
    tool_string_t name = text(header[0]);
    HTTP(field_value_t) value = {(uint8_t *)header[1], strlen(header[1])};
    HTTP(header_error_t) error;
    if (!HTTP(method_fields_append)(HTTP(borrow_fields)(fields), &name, &value, &error)) {
      return "a header cannot be set";
    }
  }
  *outgoing = HTTP(constructor_outgoing_request)(fields);
  HTTP(borrow_outgoing_request_t) self = HTTP(borrow_outgoing_request)(*outgoing);
  HTTP(method_t) method = {WASI_HTTP_TYPES_METHOD_OTHER, {text(request.method)}};
  bool is_set = HTTP(method_outgoing_request_set_method)(self, &method) &&
                HTTP(method_outgoing_request_set_scheme)(self, &scheme) &&
                HTTP(method_outgoing_request_set_authority)(self, &authority) &&
                HTTP(method_outgoing_request_set_path_with_query)(self, &path);
  return is_set ? NULL : "the method or URL is malformed";
}

static bool write_body(HTTP(own_outgoing_body_t) body, tool_string_t content) {
  STREAMS(own_output_stream_t) stream;
  if (!HTTP(method_outgoing_body_write)(HTTP(borrow_outgoing_body)(body), &stream)) return false;
  for (size_t sent = 0; sent < content.len; sent += WRITE_BYTES) {
    size_t left = content.len - sent;
    tool_list_u8_t chunk = {content.ptr + sent, left < WRITE_BYTES ? left : WRITE_BYTES};
    STREAMS(stream_error_t) error;
    if (!STREAMS(method_output_stream_blocking_write_and_flush)(
            STREAMS(borrow_output_stream)(stream), &chunk, &error)) {
      return false;
    }
  }
  STREAMS(output_stream_drop_own)(stream);
  HTTP(error_code_t) code;
  return HTTP(static_outgoing_body_finish)(body, NULL, &code);
}

static bool read_reply(HTTP(borrow_incoming_response_t) reply, http_response *response) {
  *response = (http_response){.status = HTTP(method_incoming_response_status)(reply)};
  HTTP(own_incoming_body_t) body;
  STREAMS(own_input_stream_t) stream;
  if (!HTTP(method_incoming_response_consume)(reply, &body) ||
      !HTTP(method_incoming_body_stream)(HTTP(borrow_incoming_body)(body), &stream)) {
    return false;
  }
  size_t capacity = 0;
  tool_list_u8_t chunk;
  STREAMS(stream_error_t) error;
  while (STREAMS(method_input_stream_blocking_read)(STREAMS(borrow_input_stream)(stream),
                                                    READ_BYTES, &chunk, &error)) {
    if (response->length + chunk.len >= capacity) {
      capacity = 2 * capacity + READ_BYTES;
      response->body = realloc(response->body, capacity);
      if (!response->body) return false;
    }
    memcpy(response->body + response->length, chunk.ptr, chunk.len);
    response->length += chunk.len;
    tool_list_u8_free(&chunk);
  }
  return error.tag == WASI_IO_STREAMS_STREAM_ERROR_CLOSED;
}

const char *http_send(http_request request, http_response *response) {
  HTTP(own_outgoing_request_t) outgoing;
  const char *failure = prepare(request, &outgoing);
  if (failure) return failure;

  HTTP(own_outgoing_body_t) body;
  HTTP(own_future_incoming_response_t) future;
  wasi_http_outgoing_handler_error_code_t code;
  if (!HTTP(method_outgoing_request_body)(HTTP(borrow_outgoing_request)(outgoing), &body) ||
      !wasi_http_outgoing_handler_handle(outgoing, NULL, &future, &code) ||
      !write_body(body, request.body)) {
    return "the request could not be sent";
  }

  HTTP(borrow_future_incoming_response_t) pending = HTTP(borrow_future_incoming_response)(future);
  wasi_io_poll_method_pollable_block(
      wasi_io_poll_borrow_pollable(HTTP(method_future_incoming_response_subscribe)(pending)));
  HTTP(result_result_own_incoming_response_error_code_void_t) reply;
  if (!HTTP(method_future_incoming_response_get)(pending, &reply) || reply.is_err ||
      reply.val.ok.is_err) {
    return "the request was refused, or the server could not be reached";
  }
  bool is_whole = read_reply(HTTP(borrow_incoming_response)(reply.val.ok.val.ok), response);
  return is_whole ? NULL : "the reply broke off";
}
