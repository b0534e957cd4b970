// void gemm(const i8 *a, const u8 *b, i32 *c, int rows, int depth)
// c[rows][32] = a[rows][depth] * b[depth][32], for positive multiples of 4 rows and of 8 in depth.
// `b` is stored as [depth / 4][32][4], so that one vector has four of its rows.
        .target hexagon
        .text
        .globl gemm
        .type gemm,@function
        .reg r a, b, c, rows, depth, a0, a1, a2, a3, from, steps
        .reg d x
        .reg v first, second, c0, c1, c2, c3
gemm:
        a = r0
        b = r1
        c = r2
        rows = r3
        depth = r4
        .restrict a, b, c
        rows = lsr(rows,#2)
        steps = lsr(depth,#3)
        loop1(.Lrows,rows)
.Lrows: a0 = a
        a1 = add(a0,depth)
        a2 = add(a1,depth)
        a3 = add(a2,depth)
        a = add(a3,depth)
        from = b
        c0 = #0
        c1 = #0
        c2 = #0
        c3 = #0
        loop0(.Lnext,steps)
.Lnext: first = vmem(from++#1)
        second = vmem(from++#1)
        x = memd(a0++#8)
        c0.w += vrmpy(first.ub,x.lo.b)
        c0.w += vrmpy(second.ub,x.hi.b)
        x = memd(a1++#8)
        c1.w += vrmpy(first.ub,x.lo.b)
        c1.w += vrmpy(second.ub,x.hi.b)
        x = memd(a2++#8)
        c2.w += vrmpy(first.ub,x.lo.b)
        c2.w += vrmpy(second.ub,x.hi.b)
        x = memd(a3++#8)
        c3.w += vrmpy(first.ub,x.lo.b)
        { c3.w += vrmpy(second.ub,x.hi.b) }:endloop0
        vmem(c++#1) = c0
        vmem(c++#1) = c1
        vmem(c++#1) = c2
        { vmem(c++#1) = c3 }:endloop1
        jumpr r31
        .uexit
        .size gemm, .-gemm
