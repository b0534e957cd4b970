// void binarize(const u8 *in, u8 *out, int bytes, int level)
// 255 where a pixel is above `level`, and 0 elsewhere, for more than 128 pixels. The last vector may be a part.
        .target hexagon
        .text
        .globl binarize
        .type binarize,@function
        .reg r in, out, bytes, level, n
        .reg v x, limit, white, black
        .reg q above, inside
binarize:
        in = r0
        out = r1
        bytes = r2
        level = r3
        .restrict in, out
        limit.b = vsplat(level)
        black = #0
        white = vnot(black)
        n = add(bytes,#-1)
        n = lsr(n,#7)
        loop0(.Lnext,n)
.Lnext: x = vmem(in++#1)
        above = vcmp.gt(x.ub,limit.ub)
        x = vmux(above,white,black)
        { vmem(out++#1) = x }:endloop0
        inside = vsetq2(bytes)
        x = vmem(in+#0)
        above = vcmp.gt(x.ub,limit.ub)
        x = vmux(above,white,black)
        if (inside) vmem(out+#0) = x
        jumpr r31
        .uexit
        .size binarize, .-binarize
