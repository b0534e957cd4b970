#define STB_SPRINTF_IMPLEMENTATION
#define STB_SPRINTF_NOUNALIGNED /* Hexagon faults on a misaligned access */
#include <stb_sprintf.h>
