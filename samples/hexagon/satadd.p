// void satadd(const i16 *a, const i16 *b, i16 *y, int n)
// The sum of two vectors, saturated to 16 bits.
        .target hexagon
        .text
        .globl satadd
        .type satadd,@function
        .reg r a, b, y, n, left, right, sum
        .reg p some
satadd: a = r0
        b = r1
        y = r2
        n = r3
        .restrict a, b, y
        some = cmp.gt(n,#0)
        if (!some) jumpr r31
        .cexit
        loop0(.Lnext,n)
.Lnext: left = memh(a++#2)
        right = memh(b++#2)
        sum = add(left.l,right.l):sat
        { memh(y++#2) = sum }:endloop0
        jumpr r31
        .uexit
        .size satadd, .-satadd
