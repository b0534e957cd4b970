/* Draws a picture and prints it, as a PNG and as a JPEG, in the form of a C header for image_driver.c. */
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>
#include "heap.h"

enum { WIDTH = 45, HEIGHT = 37 };
long write(int, const void *, size_t);
#define PRINT(text) write(1, text, sizeof text - 1)

static void print_bytes(void *context, void *data, int size) {
  for (unsigned char *byte = data; size--; byte++) {
    char text[] = {'0', 'x', "0123456789abcdef"[*byte >> 4], "0123456789abcdef"[*byte & 15], ','};
    write(1, text, sizeof text);
  }
}

int main(void) {
  static unsigned char pixels[HEIGHT][WIDTH][3];
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) {
      pixels[y][x][0] = 5 * x;
      pixels[y][x][1] = x * x + y * y >> 3;
      pixels[y][x][2] = (x ^ y) & 8 ? 240 : x * y;
    }
  PRINT("static const unsigned char png[] = {");
  int drawn = stbi_write_png_to_func(print_bytes, 0, WIDTH, HEIGHT, 3, pixels, 0);
  PRINT("};\nstatic const unsigned char jpeg[] = {");
  drawn &= stbi_write_jpg_to_func(print_bytes, 0, WIDTH, HEIGHT, 3, pixels, 85);
  PRINT("};\n");
  return !drawn;
}
