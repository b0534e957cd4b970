#include "k.h"
void stereo(const i16 *restrict left, const i16 *restrict right, i16 *restrict out, int n) {
  for (int i = 0; i < n; i++) { out[2 * i] = (left[i] + right[i]) >> 1; out[2 * i + 1] = (left[i] - right[i]) >> 1; }
}
