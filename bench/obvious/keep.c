#include "k.h"
/* Copy the samples that lie outside a band, and count them. */
int keep(const i16 *restrict in, i16 *restrict out, int n, int low, int high) {
  int kept = 0;
  for (int i = 0; i < n; i++)
    if (in[i] < low || in[i] > high) out[kept++] = in[i];
  return kept;
}
