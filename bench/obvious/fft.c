#include "k.h"
/* Radix 2, in place, on n >= 2 complex values in bit-reversed order. Each stage halves them. */
void fft(i16 *x, const i16 *restrict twiddles, int n) {
  int half = 1, groups = n >> 1;
  do {
    for (int group = 0; group < groups; group++) {
      i16 *a = x + 4 * half * group, *b = a + 2 * half;
      const i16 *w = twiddles;
      for (int k = 0; k < half; k++, a += 2, b += 2, w += 2 * groups) {
        int tr = (b[0] * w[0] - b[1] * w[1]) >> 15, ti = (b[0] * w[1] + b[1] * w[0]) >> 15;
        int ar = a[0], ai = a[1];
        a[0] = (ar + tr) >> 1;
        a[1] = (ai + ti) >> 1;
        b[0] = (ar - tr) >> 1;
        b[1] = (ai - ti) >> 1;
      }
    }
    half *= 2;
    groups >>= 1;
  } while (groups > 0);
}
