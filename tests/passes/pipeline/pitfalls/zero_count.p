// A hardware loop with a count of 0 runs once.
// Call:  ppca run zero_count.p --entry zero_count --set r0=i16:7 --set r1=0
// Right: r0 = 49
        .target hexagon
        .text
        .globl zero_count
        .type zero_count,@function
        .reg r x, a, total
zero_count:
        x = r0
        total = #0
        loop0(.Lnext,r1)
.Lnext: a = memh(x++#2)
        { total += mpyi(a,a) }:endloop0
        r0 = total
        jumpr r31
        .size zero_count, .-zero_count
