#include "k.h"
/* Where the greatest magnitude first stands. */
int peak(const i16 *x, int n) {
  int best = 0, place = 0;
  for (int i = 0; i < n; i++) {
    int v = x[i];
    if (v < 0) v = -v;
    if (v > best) { best = v; place = i; }
  }
  return place;
}
