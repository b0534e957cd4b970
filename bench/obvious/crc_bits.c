#include "k.h"
/* CRC-16 with the reflected polynomial 0xa001, a bit at a time. */
u32 crc_bits(const u8 *p, int n) {
  u32 crc = 0xffff;
  for (int i = 0; i < n; i++) {
    crc ^= p[i];
    for (int bit = 0; bit < 8; bit++)
      if (crc & 1) crc = crc >> 1 ^ 0xa001; else crc >>= 1;
  }
  return crc;
}
