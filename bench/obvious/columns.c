#include "k.h"
/* Scale each column of an image in place. Both sides are at least 1. */
void columns(i32 *image, int width, int height, const i16 *restrict gains) {
  i32 *end = image + width * height;
  for (int x = 0; x < width; x++) {
    int gain = gains[x];
    for (i32 *p = image + x; p < end; p += width) *p = (*p * gain + 128) >> 8;
  }
}
