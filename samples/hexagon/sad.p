// u32 sad(const u8 *a, const u8 *b, int n)
// The sum of absolute differences.
        .target hexagon
        .text
        .globl sad
        .type sad,@function
        .reg r a, b, n, x, y, difference, sum
        .reg p some
sad:    a = r0
        b = r1
        n = r2
        .restrict a, b
        sum = #0
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: x = memub(a++#1)
        y = memub(b++#1)
        difference = sub(x,y)
        difference = abs(difference)
        { sum = add(sum,difference) }:endloop0
.Ldone: r0 = sum
        jumpr r31
        .uexit r0
        .size sad, .-sad
