/* Each program folds what it computes from two operands into the word that `run` returns. */
#include <stdint.h>
#define OPAQUE __attribute__((noinline))
#define MIX(value) (sum = (sum << 5 | sum >> 27) + (uint32_t)(value))
#define MIX64(value) do { uint64_t mixed = (value); MIX(mixed); MIX(mixed >> 32); } while (0)
