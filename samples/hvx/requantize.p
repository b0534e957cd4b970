// void requantize(const i32 *in, u8 *out, int n, int scale, int shift, int zero)
// Scale by a Q31 factor with rounding, shift down, add the zero point and saturate; for `n` > 0 vectors of bytes.
        .target hexagon
        .text
        .globl requantize
        .type requantize,@function
        .reg r in, out, n, scale, shift, zero
        .reg v x, factor, offset, y0, y1, y2, y3
requantize:
        in = r0
        out = r1
        n = r2
        scale = r3
        shift = r4
        zero = r5
        .restrict in, out
        factor = vsplat(scale)
        offset.h = vsplat(zero)
        loop0(.Lnext,n)
.Lnext: x = vmem(in++#1)
        y0.w = vmpye(x.w,factor.uh)
        y0.w += vmpyo(x.w,factor.h):<<1:rnd:sat:shift
        y0.w = vasr(y0.w,shift)
        x = vmem(in++#1)
        y1.w = vmpye(x.w,factor.uh)
        y1.w += vmpyo(x.w,factor.h):<<1:rnd:sat:shift
        y1.w = vasr(y1.w,shift)
        x = vmem(in++#1)
        y2.w = vmpye(x.w,factor.uh)
        y2.w += vmpyo(x.w,factor.h):<<1:rnd:sat:shift
        y2.w = vasr(y2.w,shift)
        x = vmem(in++#1)
        y3.w = vmpye(x.w,factor.uh)
        y3.w += vmpyo(x.w,factor.h):<<1:rnd:sat:shift
        y3.w = vasr(y3.w,shift)
        y0.h = vpack(y1.w,y0.w):sat
        y2.h = vpack(y3.w,y2.w):sat
        y0.h = vadd(y0.h,offset.h):sat
        y2.h = vadd(y2.h,offset.h):sat
        x.ub = vpack(y2.h,y0.h):sat
        { vmem(out++#1) = x }:endloop0
        jumpr r31
        .uexit
        .size requantize, .-requantize
