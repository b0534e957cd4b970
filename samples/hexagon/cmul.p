// void cmul(const i16 *a, const i16 *b, i16 *y, int n)
// The products of n complex Q15 numbers. A doubled product has the result in its high half.
        .target hexagon
        .text
        .globl cmul
        .type cmul,@function
        .reg r a, b, y, n, ar, ai, br, bi, real, imaginary
        .reg p some
cmul:   a = r0
        b = r1
        y = r2
        n = r3
        .restrict a, b, y
        some = cmp.gt(n,#0)
        if (!some) jumpr r31
        .cexit
        loop0(.Lnext,n)
.Lnext: ar = memh(a++#2)
        ai = memh(a++#2)
        br = memh(b++#2)
        bi = memh(b++#2)
        real = mpy(ar.l,br.l):<<1
        real -= mpy(ai.l,bi.l):<<1
        imaginary = mpy(ar.l,bi.l):<<1
        imaginary += mpy(ai.l,br.l):<<1
        memh(y++#2) = real.h
        { memh(y++#2) = imaginary.h }:endloop0
        jumpr r31
        .uexit
        .size cmul, .-cmul
