// Parses untrusted files in C. A mistake here can spoil one call, and nothing else.

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "tool.h"

static uint32_t big_endian(const uint8_t *bytes, int count) {
  uint32_t value = 0;
  for (int index = 0; index < count; index++) value = value << 8 | bytes[index];
  return value;
}

// SOF0 to SOF15, less the three markers in that range that mean something else.
static bool starts_frame(uint8_t marker) {
  return (marker & 0xF0) == 0xC0 && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
}

// A segment is FF, its marker, and a length that counts itself.
static bool measure_jpeg(FILE *file, tool_image_t *image) {
  uint8_t segment[9];
  long offset = 2;
  while (fseek(file, offset, SEEK_SET) == 0 && fread(segment, sizeof segment, 1, file) == 1 &&
         segment[0] == 0xFF) {
    if (starts_frame(segment[1])) {
      *image = (tool_image_t){TOOL_FORMAT_JPEG, big_endian(segment + 7, 2),
                              big_endian(segment + 5, 2)};
      return true;
    }
    bool is_padding = segment[1] == 0xFF;
    offset += is_padding ? 1 : 2 + big_endian(segment + 2, 2);
  }
  return false;
}

static bool measure(FILE *file, tool_image_t *image) {
  uint8_t head[24];
  size_t length = fread(head, 1, sizeof head, file);
  if (length >= 24 && memcmp(head, "\x89PNG\r\n\x1A\n", 8) == 0) {
    *image = (tool_image_t){TOOL_FORMAT_PNG, big_endian(head + 16, 4), big_endian(head + 20, 4)};
    return true;
  }
  if (length >= 10 && memcmp(head, "GIF8", 4) == 0) {
    *image = (tool_image_t){TOOL_FORMAT_GIF, head[6] | head[7] << 8, head[8] | head[9] << 8};
    return true;
  }
  return length >= 2 && memcmp(head, "\xFF\xD8", 2) == 0 && measure_jpeg(file, image);
}

bool exports_tool_image_size(tool_string_t *path, tool_image_t *image, tool_string_t *error) {
  FILE *file = fopen(strndup((const char *)path->ptr, path->len), "rb");
  if (!file) {
    tool_string_dup(error, strerror(errno));
    return false;
  }
  bool is_image = measure(file, image);
  fclose(file);
  if (!is_image) tool_string_dup(error, "it is not a whole PNG, GIF or JPEG file");
  return is_image;
}
