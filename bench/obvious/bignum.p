// The twin of bignum.c.
        .target hexagon
        .text
        .globl bignum
        .reg r product, a, b, n, factor, carry, to, from, word
        .reg d sum, addend
        .reg p c
bignum: product = r0
        a = r1
        b = r2
        n = r3
        c = cmp.gt(n,#0)
        if (!c) jumpr r31
        loop1(.Lrow,n)
.Lrow:  factor = memw(a++#4)
        carry = #0
        to = product
        from = b
        loop0(.Lword,n)
.Lword: word = memw(to+#0)
        sum = combine(#0,word)
        word = memw(from++#4)
        sum += mpyu(factor,word)
        addend = combine(#0,carry)
        sum = add(sum,addend)
        memw(to++#4) = sum.lo
        { carry = sum.hi }:endloop0
        memw(to+#0) = carry
        { product = add(product,#4) }:endloop1
        jumpr r31
