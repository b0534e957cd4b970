#include "k.h"
void mix(i16 *y, const i16 *x, int n, int gain) {
  for (int i = 0; i < n; i++) y[i] += x[i] * gain >> 15;
}
