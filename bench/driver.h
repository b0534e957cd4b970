/* What the drivers of the kernels share. Their `k.h` comes first. MOVED is the elements by which every buffer is moved. */
#ifndef MOVED
#define MOVED 0
#endif
#define BUFFER(type, name, length) \
  static type name##_[length + MOVED] __attribute__((aligned(128))), *const name = name##_ + MOVED
long write(int, const void *, unsigned long);
static u32 seed = 1;
static u32 rnd(void) { seed = seed * 1664525u + 1013904223u; return seed >> 8; }
static u32 sum(const void *p, int n) { const u8 *b = p; u32 h = 0; while (n--) h = h * 31 + *b++; return h; }
static void show(const char *s, u32 v) {
  char b[32]; int n = 0;
  while (*s) b[n++] = *s++;
  b[n++] = ' ';
  for (int i = 28; i >= 0; i -= 4) b[n++] = "0123456789abcdef"[v >> i & 15];
  b[n++] = '\n'; write(1, b, n);
}
