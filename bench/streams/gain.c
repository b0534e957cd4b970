#include "k.h"
void gain(const i16 *restrict in, i16 *restrict out, int n, int factor) {
  for (int i = 0; i < n; i++) {
    int v = in[i] * (i16)factor >> 12;
    out[i] = v > 32767 ? 32767 : v < -32768 ? -32768 : v;
  }
}
