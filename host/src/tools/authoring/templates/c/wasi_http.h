// HTTP through the host. libcurl needs sockets, which a tool does not have.

#pragma once

#include "tool.h"

typedef struct {
  const char *method;
  tool_string_t url;
  // Optional: a name, its value, and so on, ended by NULL.
  const char *const *headers;
  // Optional.
  tool_string_t body;
} http_request;

typedef struct {
  int status;
  // From malloc.
  uint8_t *body;
  size_t length;
} http_response;

// Sends one request, and returns NULL or what went wrong. Redirects are not followed.
const char *http_send(http_request request, http_response *response);
