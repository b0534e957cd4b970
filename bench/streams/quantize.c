#include "k.h"
void quantize(const i16 *restrict in, const i16 *restrict scale, i16 *restrict out, int n, int zone) {
  for (int i = 0; i < n; i++) out[i] = __builtin_abs(in[i]) > (u8)zone ? (in[i] * scale[i] + 0x8000) >> 16 : 0;
}
