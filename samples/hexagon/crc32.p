// u32 crc32(const u8 *bytes, const u32 *table, int n)
// A cyclic redundancy check, a byte at a time.
        .target hexagon
        .text
        .globl crc32
        .type crc32,@function
        .reg r bytes, table, n, index, entry, crc
        .reg p some
crc32:  bytes = r0
        table = r1
        n = r2
        .restrict bytes, table
        crc = #-1
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: index = memub(bytes++#1)
        index = xor(index,crc)
        index = zxtb(index)
        entry = memw(table+index<<#2)
        crc = lsr(crc,#8)
        { crc = xor(crc,entry) }:endloop0
.Ldone: r0 = not(crc)
        jumpr r31
        .uexit r0
        .size crc32, .-crc32
