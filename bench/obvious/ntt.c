#include "k.h"
/* Seven layers on 256 coefficients modulo 3329, with Montgomery's reduction. */
void ntt(i16 *poly, const i16 *restrict zetas) {
  zetas++;
  for (int length = 128; length >= 2; length >>= 1)
    for (int start = 0; start < 256; start += 2 * length) {
      int zeta = *zetas++;
      for (int j = start; j < start + length; j++) {
        int product = zeta * poly[j + length];
        int t = (product - (i16)(product * -3327) * 3329) >> 16;
        poly[j + length] = poly[j] - t;
        poly[j] = poly[j] + t;
      }
    }
}
