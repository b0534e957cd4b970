// i32 correlate(const i16 *a, const i16 *b, int n)
// The dot product of `n` > 0 vectors of halfwords.
        .target hexagon
        .text
        .globl correlate
        .type correlate,@function
        .reg r a, b, n, bytes
        .reg v x, y
        .reg w sums
correlate:
        a = r0
        b = r1
        n = r2
        .restrict a, b
        sums = #0
        loop0(.Lnext,n)
.Lnext: x = vmem(a++#1)
        y = vmem(b++#1)
        { sums.w += vmpy(x.h,y.h) }:endloop0
        x.w = vadd(sums.lo.w,sums.hi.w)
        .irp distance, 64, 32, 16, 8, 4
        bytes = #\distance
        y = vror(x,bytes)
        x.w = vadd(x.w,y.w)
        .endr
        r0 = vextract(x,bytes)
        jumpr r31
        .uexit r0
        .size correlate, .-correlate
