// void median3x3(const u8 *in, u8 *out, int width, int height)
// The median of each 3 by 3 window: that of its columns' greatest low, median middle and least high.
// Each pixel sorts one new column.
        .target hexagon
        .text
        .globl median3x3
        .type median3x3,@function
        .reg r top, middle, bottom, out, width, height, a, b, c, less, more, lows, mids, highs, pixel
        .reg r low0, mid0, high0, low1, mid1, high1, low2, mid2, high2
        .reg p some

        .macro sort_column i
        a = memub(top++#1)
        b = memub(middle++#1)
        c = memub(bottom++#1)
        less = min(a,b)
        more = max(a,b)
        high\i = max(more,c)
        more = min(more,c)
        low\i = min(less,more)
        mid\i = max(less,more)
        .endm

        .macro median result, x, y, z
        less = min(\x,\y)
        more = max(\x,\y)
        more = min(more,\z)
        \result = max(less,more)
        .endm

median3x3:
        top = r0
        out = r1
        width = r2
        height = r3
        .restrict top, out
        some = cmp.gt(width,#2)
        if (!some) jumpr r31
        .cexit
        some = cmp.gt(height,#2)
        if (!some) jumpr r31
        .cexit
        middle = add(top,width)
        bottom = add(middle,width)
        width = add(width,#-2)
        height = add(height,#-2)
        loop1(.Lrow,height)
.Lrow:  sort_column 0
        sort_column 1
        loop0(.Lpixel,width)
.Lpixel:
        sort_column 2
        lows = max(low0,low1)
        lows = max(lows,low2)
        highs = min(high0,high1)
        highs = min(highs,high2)
        median mids, mid0, mid1, mid2
        median pixel, lows, highs, mids
        .irp rank, low, mid, high
        \rank\()0 = \rank\()1
        \rank\()1 = \rank\()2
        .endr
        { memb(out++#1) = pixel }:endloop0
        { out = add(out,#2) }:endloop1
        jumpr r31
        .uexit
        .size median3x3, .-median3x3
