// The functions that wit/world.wit exports. `hotcell tool build` declares them in build/tool.h.
// No instance outlives its call, so arguments need not be freed.

#define _GNU_SOURCE
#include <stdio.h>

#include "tool.h"
#include "wasi_http.h"

static bool fail(tool_string_t *error, const char *message) {
  tool_string_dup(error, message);
  return false;
}

bool exports_tool_greet(tool_string_t *name, tool_string_t *result, tool_string_t *error) {
  if (name->len == 0) return fail(error, "the name is empty");
  char *text;
  if (asprintf(&text, "Hello, %.*s!", (int)name->len, name->ptr) < 0) {
    return fail(error, "out of memory");
  }
  tool_string_set(result, text);
  return true;
}

bool exports_tool_download(tool_string_t *url, tool_string_t *result, tool_string_t *error) {
  http_response response;
  const char *failure = http_send((http_request){.method = "GET", .url = *url}, &response);
  if (failure) return fail(error, failure);
  if (response.status != 200) {
    char message[16];
    snprintf(message, sizeof message, "HTTP %d", response.status);
    return fail(error, message);
  }
  // A WIT string must be UTF-8: anything else ends the call with a trap.
  *result = (tool_string_t){response.body, response.length};
  return true;
}
