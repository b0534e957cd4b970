#include "k.h"
void grey(const u8 *restrict rgb, u8 *restrict out, int n) {
  for (int i = 0; i < n; i++) out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
