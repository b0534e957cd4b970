// Pixels of four bytes, cut to 16 bits. The twin of pack565.c.
        .target hexagon
        .text
        .globl pack565
        .reg r rgba, out, n, red, green, blue
        .reg p some
pack565:
        rgba = r0
        out = r1
        n = r2
        .restrict rgba, out
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: green = memub(rgba+#1)
        blue = memub(rgba+#2)
        red = memub(rgba++#4)
        red = lsr(red,#3)
        green = lsr(green,#2)
        blue = lsr(blue,#3)
        blue |= asl(green,#5)
        blue |= asl(red,#11)
        { memh(out++#2) = blue }:endloop0
.Ldone: jumpr r31
        .uexit
