#include "k.h"
void blend(const u8 *restrict over, const u8 *restrict under, const u8 *restrict alpha, u8 *restrict out, int n) {
  for (int i = 0; i < n; i++) out[i] = (over[i] * alpha[i] + under[i] * (255 - alpha[i]) + 128) >> 8;
}
