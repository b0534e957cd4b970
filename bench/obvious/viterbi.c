#include "k.h"
/* Add, compare and select for n symbols of a rate 1/2 code with 32 states. */
void viterbi(const i8 *restrict soft, const i8 *restrict signs, i16 *old, i16 *new, u32 *restrict decisions, int n) {
  for (int i = 0; i < n; i++) {
    int first = soft[2 * i], second = soft[2 * i + 1];
    u32 bits = 0;
    for (int s = 0; s < 16; s++) {
      int cost = first * signs[2 * s] + second * signs[2 * s + 1];
      int upper = old[s], lower = old[s + 16], best = upper + cost, other = lower - cost;
      bits <<= 2;
      if (other > best) { best = other; bits |= 2; }
      new[2 * s] = best;
      best = upper - cost, other = lower + cost;
      if (other > best) { best = other; bits |= 1; }
      new[2 * s + 1] = best;
    }
    decisions[i] = bits;
    i16 *swap = old; old = new; new = swap;
  }
}
