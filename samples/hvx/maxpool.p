// void maxpool(const u8 *in, u8 *out, int n, int rows)
// The maxima of 2x2 blocks, as `rows` rows of `n` vectors. Both are positive.
        .target hexagon
        .text
        .globl maxpool
        .type maxpool,@function
        .reg r in, out, n, rows, below, stride, bytes
        .reg v left, right, x
        .reg w columns
maxpool:
        in = r0
        out = r1
        n = r2
        rows = r3
        .restrict in, out
        stride = asl(n,#8)
        bytes = #-1
        loop1(.Lrow,rows)
.Lrow:  below = add(in,stride)
        loop0(.Lnext,n)
.Lnext: left = vmem(in++#1)
        x = vmem(below++#1)
        left.ub = vmax(left.ub,x.ub)
        right = vmem(in++#1)
        x = vmem(below++#1)
        right.ub = vmax(right.ub,x.ub)
        columns = vdeal(right,left,bytes)
        x.ub = vmax(columns.lo.ub,columns.hi.ub)
        { vmem(out++#1) = x }:endloop0
        { in = below }:endloop1
        jumpr r31
        .uexit
        .size maxpool, .-maxpool
