#include "mixing.h"
#include <string.h>

struct sample { int8_t tag; int32_t level; int16_t history[3]; int64_t total; };
#pragma pack(push, 1)
struct header { int8_t kind; int32_t length : 29; uint32_t flags : 18; int32_t offset : 22; uint32_t spare : 3; uint32_t crc; };
#pragma pack(pop)

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1;
  struct sample samples[4];
  struct header headers[2];
  uint8_t bytes[90], __attribute__((aligned(32))) lined[8];
  int32_t large[700];
  memset(samples, 0, sizeof samples);
  memset(headers, -1, sizeof headers);
  memset(bytes, a, sizeof bytes);
  for (int i = 0; i < 700; i++) large[i] = a ^ i;
  for (int i = 0; i < 8; i++) lined[i] = bytes[3 * i] = b >> i;
  memmove(bytes + (a & 3), bytes + (b & 3), a >> 8 & 31);
  samples[a & 3] = (struct sample){a, b, {1, a >> 4, 3}, (int64_t)(int32_t)b * 5};
  samples[b & 3] = samples[a >> 2 & 3];
  headers[a & 1].flags = b, headers[b & 1].offset = (int16_t)a, headers[a >> 1 & 1].crc = a;
  for (int i = 0; i < 4; i++) MIX(samples[i].tag + samples[i].history[b >> 4 & 1]), MIX(samples[i].total >> 9);
  for (int i = 0; i < 40; i++) MIX(bytes[i]);
  MIX(headers[b >> 1 & 1].flags); MIX(headers[b >> 2 & 1].offset); MIX(headers[b >> 3 & 1].crc);
  MIX(large[b & 511]); MIX(lined[a & 7]);
  return sum;
}
