#include "k.h"
void decimate(const u8 *restrict in, u8 *restrict out, int n) {
  for (int i = 0; i < n; i++) out[i] = (in[2 * i] + in[2 * i + 1] + 1) >> 1;
}
