// void gray(const u8 *rgba, u8 *out, int n)
// (77 R + 150 G + 29 B) / 256, for `n` > 0 vectors of output.
        .target hexagon
        .text
        .globl gray
        .type gray,@function
        .reg r rgba, out, n, weights
        .reg v y0, y1, y2, y3
gray:
        rgba = r0
        out = r1
        n = r2
        .restrict rgba, out
        weights = ##0x001d964d
        loop0(.Lnext,n)
.Lnext: y0 = vmem(rgba++#1)
        y0.uw = vrmpy(y0.ub,weights.ub)
        y1 = vmem(rgba++#1)
        y1.uw = vrmpy(y1.ub,weights.ub)
        y2 = vmem(rgba++#1)
        y2.uw = vrmpy(y2.ub,weights.ub)
        y3 = vmem(rgba++#1)
        y3.uw = vrmpy(y3.ub,weights.ub)
        y0.h = vpacke(y1.w,y0.w)
        y2.h = vpacke(y3.w,y2.w)
        y0.b = vpacko(y2.h,y0.h)
        { vmem(out++#1) = y0 }:endloop0
        jumpr r31
        .uexit
        .size gray, .-gray
