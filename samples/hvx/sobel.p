// void sobel(const u8 *in, u8 *out, int stride, int n, int rows)
// Sobel's |gx| + |gy|, saturated, of `rows` rows of `n` vectors, both positive.
// Each reads three rows of n + 1 vectors, `stride` bytes apart.
        .target hexagon
        .text
        .globl sobel
        .type sobel,@function
        .reg r in, out, stride, n, rows, top, middle, bottom, to, twos
        .reg v a, b, c, even, odd, even2, odd2, shared, across_even, across_odd
        .reg w sums, slopes, next_sums, next_slopes
sobel:
        in = r0
        out = r1
        stride = r2
        n = r3
        rows = r4
        twos = ##0x02020202
        .restrict in, out
        loop1(.Lrow,rows)
.Lrow:  top = in
        middle = add(top,stride)
        bottom = add(middle,stride)
        to = out
        a = vmem(top++#1)
        b = vmem(middle++#1)
        c = vmem(bottom++#1)
        sums.h = vadd(a.ub,c.ub)
        sums.h += vmpy(b.ub,twos.b)
        slopes.h = vsub(c.ub,a.ub)
        loop0(.Lnext,n)
.Lnext: a = vmem(top++#1)
        b = vmem(middle++#1)
        c = vmem(bottom++#1)
        next_sums.h = vadd(a.ub,c.ub)
        next_sums.h += vmpy(b.ub,twos.b)
        next_slopes.h = vsub(c.ub,a.ub)
        even2 = valign(next_sums.lo,sums.lo,#2)
        odd2 = valign(next_sums.hi,sums.hi,#2)
        across_even.uh = vabsdiff(even2.h,sums.lo.h)
        across_odd.uh = vabsdiff(odd2.h,sums.hi.h)
        even2 = valign(next_slopes.lo,slopes.lo,#2)
        odd2 = valign(next_slopes.hi,slopes.hi,#2)
        shared.h = vadd(slopes.hi.h,even2.h)
        even.h = vadd(slopes.lo.h,slopes.hi.h)
        even.h = vadd(even.h,shared.h)
        odd.h = vadd(even2.h,odd2.h)
        odd.h = vadd(odd.h,shared.h)
        even.h = vabs(even.h)
        odd.h = vabs(odd.h)
        even.h = vadd(even.h,across_even.h)
        odd.h = vadd(odd.h,across_odd.h)
        a.ub = vsat(odd.h,even.h)
        sums = next_sums
        slopes = next_slopes
        { vmem(to++#1) = a }:endloop0
        in = add(in,stride)
        { out = add(out,stride) }:endloop1
        jumpr r31
        .uexit
        .size sobel, .-sobel
