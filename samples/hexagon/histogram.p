// void histogram(const u8 *pixels, u32 *bins, int n)
// Adds each pixel to its bin.
        .target hexagon
        .text
        .globl histogram
        .type histogram,@function
        .reg r pixels, bins, n, pixel, bin
        .reg p some
histogram:
        pixels = r0
        bins = r1
        n = r2
        .restrict pixels, bins
        some = cmp.gt(n,#0)
        if (!some) jumpr r31
        .cexit
        loop0(.Lnext,n)
.Lnext: pixel = memub(pixels++#1)
        bin = addasl(bins,pixel,#2)
        { memw(bin+#0) += #1 }:endloop0
        jumpr r31
        .uexit
        .size histogram, .-histogram
