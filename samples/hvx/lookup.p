// void lookup(const u8 *in, u8 *out, const u8 *table, int n)
// `n` > 0 vectors through a table of 256 bytes.
        .target hexagon
        .text
        .globl lookup
        .type lookup,@function
        .reg r in, out, table, n
        .reg v x, y, low, high
lookup:
        in = r0
        out = r1
        table = r2
        n = r3
        .restrict in, out, table
        low = vmem(table+#0)
        high = vmem(table+#1)
        low.b = vshuff(low.b)
        high.b = vshuff(high.b)
        loop0(.Lnext,n)
.Lnext: x = vmem(in++#1)
        y.b = vlut32(x.b,low.b,#0)
        y.b |= vlut32(x.b,low.b,#1)
        y.b |= vlut32(x.b,low.b,#2)
        y.b |= vlut32(x.b,low.b,#3)
        y.b |= vlut32(x.b,high.b,#4)
        y.b |= vlut32(x.b,high.b,#5)
        y.b |= vlut32(x.b,high.b,#6)
        y.b |= vlut32(x.b,high.b,#7)
        { vmem(out++#1) = y }:endloop0
        jumpr r31
        .uexit
        .size lookup, .-lookup
