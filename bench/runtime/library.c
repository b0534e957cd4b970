/* The little of a C library that compiled code needs: memory and division. */
typedef unsigned long size_t;
typedef unsigned long long u64;

void *memcpy(void *to, const void *from, size_t n) {
  for (size_t i = 0; i < n; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}

void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t n) {
  return memcpy(to, from, n);
}

void *memmove(void *to, const void *from, size_t n) {
  if (to < from) return memcpy(to, from, n);
  while (n--) ((char *)to)[n] = ((const char *)from)[n];
  return to;
}

void *memset(void *to, int value, size_t n) {
  for (char *t = to; n--;) *t++ = value;
  return to;
}

int memcmp(const void *left, const void *right, size_t n) {
  for (const unsigned char *l = left, *r = right; n--; l++, r++)
    if (*l != *r) return *l - *r;
  return 0;
}

u64 __hexagon_udivdi3(u64 a, u64 b) {
  u64 quotient = 0;
  for (int bit = a ? __builtin_clzll(b) - __builtin_clzll(a) : -1; bit >= 0; bit--)
    if (a >> bit >= b) a -= b << bit, quotient |= 1ull << bit;
  return quotient;
}

long long __hexagon_divdi3(long long a, long long b) {
  u64 quotient = __hexagon_udivdi3(a < 0 ? -(u64)a : a, b < 0 ? -(u64)b : b);
  return (a < 0) != (b < 0) ? -quotient : quotient;
}

u64 __hexagon_umoddi3(u64 a, u64 b) { return a - __hexagon_udivdi3(a, b) * b; }
long long __hexagon_moddi3(long long a, long long b) { return a - __hexagon_divdi3(a, b) * b; }
unsigned __hexagon_udivsi3(unsigned a, unsigned b) { return __hexagon_udivdi3(a, b); }
unsigned __hexagon_umodsi3(unsigned a, unsigned b) { return __hexagon_umoddi3(a, b); }
int __hexagon_divsi3(int a, int b) { return __hexagon_divdi3(a, b); }
int __hexagon_modsi3(int a, int b) { return __hexagon_moddi3(a, b); }

/* For zero and normal numbers only. */
double __hexagon_divdf3(double a, double b) {
  union { double real; u64 bits; } x = {a}, y = {b};
  const u64 one = 1ull << 52;
  u64 sign = (x.bits ^ y.bits) & 1ull << 63, quotient = 0;
  u64 rest = x.bits % one + one, divisor = y.bits % one + one;
  int exponent = (int)(x.bits >> 52 & 2047) - (int)(y.bits >> 52 & 2047) + 1022;
  if (rest < divisor) rest *= 2, exponent--;
  for (int bit = 53; bit >= 0; bit--, rest *= 2)
    if (rest >= divisor) rest -= divisor, quotient |= 1ull << bit;
  x.bits = sign | (x.bits << 1 ? exponent * one + (quotient + 1) / 2 : 0);
  return x.real;
}

float __hexagon_divsf3(float a, float b) { return __hexagon_divdf3(a, b); }
