// void fir(const i16 *x, const i16 *h, i16 *y, int n, int taps)
// A filter with Q15 coefficients: n outputs from n + taps - 1 inputs.
        .target hexagon
        .text
        .globl fir
        .type fir,@function
        .reg r x, h, y, n, taps, window, tap, sample, weight, sum
        .reg p some, filters
fir:    x = r0
        h = r1
        y = r2
        n = r3
        taps = r4
        .restrict x, h, y
        some = cmp.gt(n,#0)
        if (!some) jumpr r31
        .cexit
        filters = cmp.gt(taps,#0)
        if (!filters) jump .Lsilent
        loop1(.Loutput,n)
.Loutput:
        window = x
        tap = h
        sum = #0
        loop0(.Ltap,taps)
.Ltap:  sample = memh(window++#2)
        weight = memh(tap++#2)
        { sum += mpyi(sample,weight) }:endloop0
        x = add(x,#2)
        sum = asr(sum,#15)
        { memh(y++#2) = sum }:endloop1
        jumpr r31
        .uexit

.Lsilent:
        sum = #0
        loop0(.Lzero,n)
.Lzero: { memh(y++#2) = sum }:endloop0
        jumpr r31
        .uexit
        .size fir, .-fir
