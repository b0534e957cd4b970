// The load is the same on every trip, but only the branch keeps it from a null pointer.
// Call:  ppca run guarded_load.p --entry guarded_load --set r0=i32:1,2,3,4,5,6,7,8,9 --set r1=9 --set r2=0
// Right: r0 = 45
        .target hexagon
        .text
        .globl guarded_load
        .type guarded_load,@function
        .reg r x, bias, a, b, total
        .reg p absent
guarded_load:
        x = r0
        bias = r2
        total = #0
        loop0(.Lnext,r1)
.Lnext: a = memw(x++#4)
        absent = cmp.eq(bias,#0)
        if (absent) jump .Lplain
        b = memw(bias+#0)
        a = add(a,b)
.Lplain:
        { total = add(total,a) }:endloop0
        r0 = total
        jumpr r31
        .size guarded_load, .-guarded_load
