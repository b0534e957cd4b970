#include "mixing.h"

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1, x = a, y = b, n = (a & 15) + 1;
  int16_t grid[6][5];
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 5; j++) grid[i][j] = a >> i ^ b >> j;
  for (int j = 4; j >= 0; j--)
    for (int i = j; i < 6; i += 2) MIX(grid[i][j]);
  for (uint32_t i = 0; i < n; i++) {  /* the variables swap, and the old one is read after the loop */
    uint32_t t = x;
    x = y, y = t + i;
    switch (x & 15) {
      case 0: case 1: MIX(x); /* falls through */
      case 5: MIX(y); break;
      case 9: continue;
      case 14: goto out;
      default: sum ^= i;
    }
    MIX(t);
  }
out:
  if (b & 1) goto middle;  /* a loop with two ways in */
  while (n) {
    MIX(n);
  middle:
    sum += x;
    n--;
  }
  for (int8_t c = a; c > -100 && (c & 7) != 3; c -= 9) MIX(c);
  return sum + y;
}
