#include "k.h"
/* One row to black and white, handing each pixel's error on to the next. */
void dither(const u8 *in, u8 *out, int n) {
  int error = 0;
  for (int i = 0; i < n; i++) {
    error += in[i];
    if (error > 127) { out[i] = 255; error -= 255; } else out[i] = 0;
  }
}
