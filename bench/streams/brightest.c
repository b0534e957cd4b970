#include "k.h"
int brightest(const u8 *restrict in, int n) {
  int best = 0;
  for (int i = 0; i < n; i++) best = in[i] > best ? in[i] : best;
  return best;
}
