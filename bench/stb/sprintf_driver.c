/* Formats numbers. The simulator does not compute floating point, so that part needs -DFLOATS. */
#include <stb_sprintf.h>

long write(int, const void *, size_t);
static char line[400];

/* The formatter's path depends on the alignment of strings, which must not be left to the linker. */
#define TEXT(text) ({ static const _Alignas(4) char aligned[] = text; aligned; })
#define PRINT(format, ...) write(1, line, stbsp_snprintf(line, sizeof line, TEXT(format), __VA_ARGS__))

int main(void) {
  unsigned long long n = 0;
  for (int i = 0; i < 24; i++, n = n * -7 + i) {
    int m = n;
    PRINT("%d %+8d|%-12u|%012d %'d %#x %#o %b %hd\n", m, m, m, m, m, m, m, m, m);
    PRINT("%lld %llu %#20llX %*.*d %c%% %s|%-9.4s|\n", n, n, n, i, i / 2, m, 'a' + i,
          TEXT("text"), TEXT("cut short"));
#ifdef FLOATS
    double x = (long long)n * 0.001;
    PRINT("%f %.2f %e %g %12.5G %a %'.1f\n", x, x, x, x, x * 1e-30, x, x);
#endif
  }
  return 0;
}
