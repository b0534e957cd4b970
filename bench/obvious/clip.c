#include "k.h"
void clip(i16 *x, int n, int low, int high) {
  for (int i = 0; i < n; i++) {
    int v = x[i];
    if (v < low) v = low; else if (v > high) v = high;
    x[i] = v;
  }
}
