#include "k.h"
void pack565(const u8 *restrict rgba, u16 *restrict out, int n) {
  for (int i = 0; i < n; i++) out[i] = rgba[4 * i] >> 3 << 11 | rgba[4 * i + 1] >> 2 << 5 | rgba[4 * i + 2] >> 3;
}
