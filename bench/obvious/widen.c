#include "k.h"
void widen(const u8 *in, i16 *out, int n, int offset, int gain) {
  for (int i = 0; i < n; i++) out[i] = (in[i] - offset) * gain;
}
