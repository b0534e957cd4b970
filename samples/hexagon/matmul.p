// void matmul(const i16 *a, const i16 *b, i32 *c, int n)
// The product of two n by n matrices. The hardware has two loops, so a branch closes the third.
        .target hexagon
        .text
        .globl matmul
        .type matmul,@function
        .reg r a, b, c, n, pitch, rows, top, across, down, x, y, sum
        .reg p more
matmul: a = r0
        b = r1
        c = r2
        n = r3
        .restrict a, b, c
        more = cmp.gt(n,#0)
        if (!more) jumpr r31
        .cexit
        pitch = add(n,n)
        m0 = pitch
        rows = n
.Lrow:  top = b
        loop1(.Lcolumn,n)
.Lcolumn:
        across = a
        down = top
        sum = #0
        loop0(.Lterm,n)
.Lterm: x = memh(across++#2)
        y = memh(down++m0)
        { sum += mpyi(x,y) }:endloop0
        top = add(top,#2)
        { memw(c++#4) = sum }:endloop1
        a = add(a,pitch)
        rows = add(rows,#-1)
        more = cmp.gt(rows,#0)
        if (more) jump:t .Lrow
        jumpr r31
        .uexit
        .size matmul, .-matmul
