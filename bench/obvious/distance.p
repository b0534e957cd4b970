// The twin of distance.c.
        .target hexagon
        .text
        .globl distance
        .reg r a, m, b, n, row, i, letter, other, diagonal, left, above, text, cell
        .reg p c
distance:
        a = r0
        m = r1
        b = r2
        n = r3
        row = r4
        i = #0
        loop1(.Lrow,m)
.Lrow:  letter = memub(a++#1)
        diagonal = i
        i = add(i,#1)
        left = i
        text = b
        cell = row
        loop0(.Lcell,n)
.Lcell: above = memw(cell+#0)
        other = memub(text++#1)
        c = cmp.eq(letter,other)
        if (c) jump 1f
        diagonal = add(diagonal,#1)
1:      c = cmp.gt(left,above)
        if (!c) jump 1f
        left = above
1:      left = add(left,#1)
        c = cmp.gt(left,diagonal)
        if (!c) jump 1f
        left = diagonal
1:      memw(cell++#4) = left
        { diagonal = above }:endloop0
        { nop }:endloop1
        r0 = left
        jumpr r31
