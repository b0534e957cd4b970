// i32 dot(const i16 *a, const i16 *b, int n)
// The dot product of two vectors.
        .target hexagon
        .text
        .globl dot
        .type dot,@function
        .reg r a, b, n, x, y, sum
        .reg p some
dot:    a = r0
        b = r1
        n = r2
        .restrict a, b
        sum = #0
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: x = memh(a++#2)
        y = memh(b++#2)
        { sum += mpyi(x,y) }:endloop0
.Ldone: r0 = sum
        jumpr r31
        .uexit r0
        .size dot, .-dot
