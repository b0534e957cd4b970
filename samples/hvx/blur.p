// void blur(const u8 *in, u8 *out, int stride, int n, int rows)
// A 3x3 Gaussian blur of `rows` rows of `n` vectors, both positive.
// Each reads three rows of n + 1 vectors, `stride` bytes apart.
        .target hexagon
        .text
        .globl blur
        .type blur,@function
        .reg r in, out, stride, n, rows, top, middle, bottom, to, twos, four
        .reg v a, b, c, even, odd, even2, odd2, shared
        .reg w sums, next
blur:
        in = r0
        out = r1
        stride = r2
        n = r3
        rows = r4
        twos = ##0x02020202
        four = #4
        .restrict in, out
        loop1(.Lrow,rows)
.Lrow:  top = in
        middle = add(top,stride)
        bottom = add(middle,stride)
        to = out
        a = vmem(top++#1)
        b = vmem(middle++#1)
        c = vmem(bottom++#1)
        sums.h = vadd(a.ub,c.ub)                // of the columns: even ones in .lo, odd in .hi
        sums.h += vmpy(b.ub,twos.b)
        loop0(.Lnext,n)
.Lnext: a = vmem(top++#1)
        b = vmem(middle++#1)
        c = vmem(bottom++#1)
        next.h = vadd(a.ub,c.ub)
        next.h += vmpy(b.ub,twos.b)
        even2 = valign(next.lo,sums.lo,#2)      // two pixels on
        odd2 = valign(next.hi,sums.hi,#2)
        shared.h = vadd(sums.hi.h,even2.h)
        even.h = vadd(sums.lo.h,sums.hi.h)
        even.h = vadd(even.h,shared.h)
        odd.h = vadd(even2.h,odd2.h)
        odd.h = vadd(odd.h,shared.h)
        a.ub = vasr(odd.h,even.h,four):rnd:sat
        sums = next
        { vmem(to++#1) = a }:endloop0
        in = add(in,stride)
        { out = add(out,stride) }:endloop1
        jumpr r31
        .uexit
        .size blur, .-blur
