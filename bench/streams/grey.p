// The luminance of RGB pixels. The twin of grey.c.
        .target hexagon
        .text
        .globl grey
        .reg r rgb, out, n, red, green, blue, sum
        .reg p some
grey:
        rgb = r0
        out = r1
        n = r2
        .restrict rgb, out
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: red = memub(rgb++#1)
        green = memub(rgb++#1)
        blue = memub(rgb++#1)
        sum = mpyi(red,#77)
        sum += mpyi(green,#150)
        sum += mpyi(blue,#29)
        sum = lsr(sum,#8)
        { memb(out++#1) = sum }:endloop0
.Ldone: jumpr r31
        .uexit
