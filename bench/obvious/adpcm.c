#include "k.h"
/* IMA ADPCM, with one code to a byte. */
int adpcm(const u8 *restrict in, i16 *restrict out, int n, const u16 *restrict steps, const i8 *restrict adjust) {
  int sample = 0, index = 0;
  for (int i = 0; i < n; i++) {
    int code = in[i] & 15, step = steps[index], change = step >> 3;
    if (code & 4) change += step;
    if (code & 2) change += step >> 1;
    if (code & 1) change += step >> 2;
    if (code & 8) sample -= change; else sample += change;
    if (sample > 32767) sample = 32767; else if (sample < -32768) sample = -32768;
    index += adjust[code];
    if (index < 0) index = 0;
    if (index > 88) index = 88;
    out[i] = sample;
  }
  return index;
}
