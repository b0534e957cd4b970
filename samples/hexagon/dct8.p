// void dct8(const i16 *in, i16 *out, int rows)
// An 8-point cosine transform of each row, split into even and odd parts. The constants are
// 16 * round(2048 * cos(k * pi / 16)), which puts each result in the high half of its sum.
        .target hexagon
        .text
        .globl dct8
        .type dct8,@function
        .reg r in, out, rows, cos1, cos2, cos3, cos4, cos5, cos6, cos7
        .reg r left, right, s0, s1, s2, s3, d0, d1, d2, d3, e0, e1, f0, f1, sum
        .reg p some

        .macro butterfly i
        left = memh(in+#2*\i)
        right = memh(in+#14-2*\i)
        s\i = add(left,right)
        d\i = sub(left,right)
        .endm

dct8:   in = r0
        out = r1
        rows = r2
        .restrict in, out
        some = cmp.gt(rows,#0)
        if (!some) jumpr r31
        .cexit
        cos1 = #16*2009
        cos2 = #16*1892
        cos3 = #16*1703
        cos4 = #16*1448
        cos5 = #16*1138
        cos6 = #16*784
        cos7 = #16*400
        loop0(.Lrow,rows)
.Lrow:  butterfly 0
        butterfly 1
        butterfly 2
        butterfly 3

        sum = mpyi(d0,cos1)
        sum += mpyi(d1,cos3)
        sum += mpyi(d2,cos5)
        sum += mpyi(d3,cos7)
        memh(out+#2) = sum.h
        sum = mpyi(d0,cos3)
        sum -= mpyi(d1,cos7)
        sum -= mpyi(d2,cos1)
        sum -= mpyi(d3,cos5)
        memh(out+#6) = sum.h
        sum = mpyi(d0,cos5)
        sum -= mpyi(d1,cos1)
        sum += mpyi(d2,cos7)
        sum += mpyi(d3,cos3)
        memh(out+#10) = sum.h
        sum = mpyi(d0,cos7)
        sum -= mpyi(d1,cos5)
        sum += mpyi(d2,cos3)
        sum -= mpyi(d3,cos1)
        memh(out+#14) = sum.h

        e0 = add(s0,s3)
        e1 = add(s1,s2)
        f0 = sub(s0,s3)
        f1 = sub(s1,s2)
        sum = add(e0,e1)
        sum = mpyi(sum,cos4)
        memh(out+#0) = sum.h
        sum = sub(e0,e1)
        sum = mpyi(sum,cos4)
        memh(out+#8) = sum.h
        sum = mpyi(f0,cos2)
        sum += mpyi(f1,cos6)
        memh(out+#4) = sum.h
        sum = mpyi(f0,cos6)
        sum -= mpyi(f1,cos2)
        memh(out+#12) = sum.h
        in = add(in,#16)
        { out = add(out,#16) }:endloop0
        jumpr r31
        .uexit
        .size dct8, .-dct8
