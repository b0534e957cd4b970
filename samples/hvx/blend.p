// void blend(const u8 *a, const u8 *b, const u8 *alpha, u8 *out, int n)
// (a * alpha + b * (255 - alpha) + 128) / 256, for `n` > 0 vectors.
        .target hexagon
        .text
        .globl blend
        .type blend,@function
        .reg r a, b, alpha, out, n
        .reg v x, weight
        .reg w sums
blend:
        a = r0
        b = r1
        alpha = r2
        out = r3
        n = r4
        .restrict a, b, alpha, out
        loop0(.Lnext,n)
.Lnext: weight = vmem(alpha++#1)
        x = vmem(a++#1)
        sums.uh = vmpy(x.ub,weight.ub)
        weight = vnot(weight)
        x = vmem(b++#1)
        sums.uh += vmpy(x.ub,weight.ub)
        x.ub = vround(sums.hi.uh,sums.lo.uh):sat
        { vmem(out++#1) = x }:endloop0
        jumpr r31
        .uexit
        .size blend, .-blend
