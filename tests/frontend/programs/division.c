#include "mixing.h"

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1;
  int32_t c = a, d = b;
  MIX(a / 7); MIX(a % 10); MIX(a / 0x80000001u); MIX(c / 3); MIX(c % -9); MIX(c / 16); MIX(c % 8); MIX(a / 3);
  MIX((uint8_t)a / 9); MIX((int16_t)a / 100); MIX((uint16_t)b % 1000); MIX((int8_t)b / -2);
  if (b) MIX(a / b), MIX(a % b);
  if (d && (d != -1 || c != INT32_MIN)) MIX(c / d), MIX(c % d);
  return sum;
}
