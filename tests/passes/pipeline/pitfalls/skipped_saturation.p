// The branch skips the only sum that would saturate, so the sticky bit of usr stays clear.
// Call:  ppca run skipped_saturation.p --entry skipped_saturation --set r0=i32:1,2,2000000000,3,4,5,6,7,8,9 --set r1=10
// Right: r0 = 90; usr = 0
        .target hexagon
        .text
        .globl skipped_saturation
        .type skipped_saturation,@function
        .reg r x, a, twice, total
        .reg p large
skipped_saturation:
        x = r0
        total = #0
        loop0(.Lnext,r1)
.Lnext: a = memw(x++#4)
        large = cmp.gt(a,#100)
        if (large) jump .Lskip
        twice = add(a,a):sat
        total = add(total,twice)
.Lskip: { nop }:endloop0
        r0 = total
        jumpr r31
        .size skipped_saturation, .-skipped_saturation
