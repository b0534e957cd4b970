#include <stdint.h>

static int brighter(int a, int b) { return a > b ? a : b; }

void dilate(const uint8_t *top, const uint8_t *middle, const uint8_t *bottom, uint8_t *restrict to, int n) {
  int left = brighter(brighter(top[0], middle[0]), bottom[0]);
  int centre = brighter(brighter(top[1], middle[1]), bottom[1]);
  for (int i = 0; i < n; i++) {
    int right = brighter(brighter(top[i + 2], middle[i + 2]), bottom[i + 2]);
    to[i] = brighter(brighter(left, centre), right);
    left = centre;
    centre = right;
  }
}
