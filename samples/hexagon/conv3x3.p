// void conv3x3(const u8 *in, u8 *out, const i8 *kernel, int width, int height)
// A 3 by 3 convolution, divided by 16 and clipped to a byte. Each pixel loads one new column.
// The weights are scaled by 2^12, which makes the division a move of the sum's high half.
        .target hexagon
        .text
        .globl conv3x3
        .type conv3x3,@function
        .reg r top, middle, bottom, out, kernel, width, height, sum
        .reg r k0, k1, k2, k3, k4, k5, k6, k7, k8, t0, t1, u0, u1, b0, b1
        .reg p some
conv3x3:
        top = r0
        out = r1
        kernel = r2
        width = r3
        height = r4
        .restrict top, out, kernel
        some = cmp.gt(width,#2)
        if (!some) jumpr r31
        .cexit
        some = cmp.gt(height,#2)
        if (!some) jumpr r31
        .cexit
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8
        k\i = memb(kernel+#\i)
        k\i = asl(k\i,#12)
        .endr
        middle = add(top,width)
        bottom = add(middle,width)
        width = add(width,#-2)
        height = add(height,#-2)
        loop1(.Lrow,height)
.Lrow:  t0 = memub(top++#1)
        u0 = memub(middle++#1)
        b0 = memub(bottom++#1)
        t1 = memub(top++#1)
        u1 = memub(middle++#1)
        b1 = memub(bottom++#1)
        loop0(.Lpixel,width)
.Lpixel:
        sum = mpyi(t0,k0)
        sum += mpyi(u0,k3)
        sum += mpyi(b0,k6)
        sum += mpyi(t1,k1)
        sum += mpyi(u1,k4)
        sum += mpyi(b1,k7)
        t0 = t1
        u0 = u1
        b0 = b1
        t1 = memub(top++#1)
        u1 = memub(middle++#1)
        b1 = memub(bottom++#1)
        sum += mpyi(t1,k2)
        sum += mpyi(u1,k5)
        sum += mpyi(b1,k8)
        sum = asrh(sum)
        sum = satub(sum)
        { memb(out++#1) = sum }:endloop0
        { out = add(out,#2) }:endloop1
        jumpr r31
        .uexit
        .size conv3x3, .-conv3x3
