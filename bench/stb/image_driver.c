/* Decodes the arrays `png` and `jpeg`, which pictures.c prints, and writes out the pixels. */
#define STBI_NO_STDIO
#include <stb_image.h>
#include "heap.h"

long write(int, const void *, size_t);

static int decode(const unsigned char *file, int size, int channels) {
  int width, height, stored;
  unsigned char *pixels = stbi_load_from_memory(file, size, &width, &height, &stored, channels);
  if (pixels) write(1, pixels, width * height * channels);
  return pixels != 0;
}

int main(void) {
  int decoded = decode(png, sizeof png, 3) + decode(jpeg, sizeof jpeg, 3);
  stbi_set_flip_vertically_on_load(1);
  decoded += decode(png, sizeof png, 2) + decode(jpeg, sizeof jpeg, 4);
  return decoded != 4 || decode(png, sizeof png / 2, 3);
}

/* Only Radiance files need these, so they are never called. */
int strcmp(const char *a, const char *b) { for (;;); }
int strncmp(const char *a, const char *b, size_t n) { for (;;); }
long strtol(const char *text, char **end, int base) { for (;;); }
double pow(double x, double y) { for (;;); }
double ldexp(double x, int exponent) { for (;;); }
