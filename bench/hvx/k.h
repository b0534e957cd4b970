/* The twins of samples/hvx in clang's intrinsics: the same instructions, for it to allocate and schedule. */
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
typedef signed char i8; typedef unsigned char u8; typedef short i16;
typedef int i32; typedef unsigned u32; typedef long long i64;
typedef HVX_Vector V; typedef HVX_VectorPair W;
#define LO Q6_V_lo_W
#define HI Q6_V_hi_W
#define ADD Q6_Vh_vadd_VhVh
#define MIN Q6_Vub_vmin_VubVub
#define MAX Q6_Vub_vmax_VubVub
void blur(const u8 *restrict in, u8 *restrict out, int stride, int n, int rows);
void sobel(const u8 *restrict in, u8 *restrict out, int stride, int n, int rows);
void median(const u8 *restrict in, u8 *restrict out, int stride, int n, int rows);
void gemm(const i8 *restrict a, const u8 *restrict b, i32 *restrict c, int rows, int depth);
void requantize(const i32 *restrict in, u8 *restrict out, int n, int scale, int shift, int zero);
void maxpool(const u8 *restrict in, u8 *restrict out, int n, int rows);
void gray(const u8 *restrict rgba, u8 *restrict out, int n);
void lookup(const u8 *restrict in, u8 *restrict out, const u8 *restrict table, int n);
void blend(const u8 *restrict a, const u8 *restrict b, const u8 *restrict alpha, u8 *restrict out, int n);
i32 correlate(const i16 *restrict a, const i16 *restrict b, int n);
void binarize(const u8 *restrict in, u8 *restrict out, int bytes, int level);
