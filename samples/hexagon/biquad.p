// void biquad(const i16 *x, i16 *y, const i16 *c, i32 *state, int n)
// A second-order section in direct form I, with Q14 coefficients b0, b1, b2, a1 and a2.
        .target hexagon
        .text
        .globl biquad
        .type biquad,@function
        .reg r x, y, c, state, n, b0, b1, b2, a1, a2, x1, x2, y1, y2, sum
        .reg p some
biquad: x = r0
        y = r1
        c = r2
        state = r3
        n = r4
        .restrict x, y, c, state
        some = cmp.gt(n,#0)
        if (!some) jumpr r31
        .cexit
        b0 = memh(c+#0)
        b1 = memh(c+#2)
        b2 = memh(c+#4)
        a1 = memh(c+#6)
        a2 = memh(c+#8)
        x1 = memw(state+#0)
        x2 = memw(state+#4)
        y1 = memw(state+#8)
        y2 = memw(state+#12)
        loop0(.Lnext,n)
.Lnext: sum = mpyi(b2,x2)
        sum += mpyi(b1,x1)
        x2 = x1
        x1 = memh(x++#2)
        sum -= mpyi(a2,y2)
        sum += mpyi(b0,x1)
        sum -= mpyi(a1,y1)              // last, since it waits for the previous output
        y2 = y1
        y1 = asr(sum,#14)
        { memh(y++#2) = y1 }:endloop0
        memw(state+#0) = x1
        memw(state+#4) = x2
        memw(state+#8) = y1
        memw(state+#12) = y2
        jumpr r31
        .uexit
        .size biquad, .-biquad
