/* Serial kernels that work along streams. Each .c has a twin in .p, with the same loop and promises. */
typedef unsigned char u8; typedef short i16; typedef unsigned short u16; typedef unsigned u32;
void grey(const u8 *restrict rgb, u8 *restrict out, int n);
void blend(const u8 *restrict over, const u8 *restrict under, const u8 *restrict alpha, u8 *restrict out, int n);
void gradient(const u8 *restrict row, const u8 *restrict below, u8 *restrict out, int n);
u32 checksum(const u16 *restrict words, int n);
u32 fletcher(const u8 *restrict bytes, int n);
void decimate(const u8 *restrict in, u8 *restrict out, int n);
void gain(const i16 *restrict in, i16 *restrict out, int n, int factor);
void quantize(const i16 *restrict in, const i16 *restrict scale, i16 *restrict out, int n, int zone);
int brightest(const u8 *restrict in, int n);
void stereo(const i16 *restrict left, const i16 *restrict right, i16 *restrict out, int n);
void pack565(const u8 *restrict rgba, u16 *restrict out, int n);
u32 error(const u8 *restrict a, const u8 *restrict b, int n);
