// The twin of crc_bits.c.
        .target hexagon
        .text
        .globl crc_bits
        .reg r p, n, crc, v, polynomial
        .reg p c
crc_bits:
        p = r0
        n = r1
        crc = ##0xffff
        polynomial = ##0xa001
        c = cmp.gt(n,#0)
        if (!c) jump .Ldone
        loop1(.Lbyte,n)
.Lbyte: v = memub(p++#1)
        crc = xor(crc,v)
        loop0(.Lbit,#8)
.Lbit:  c = tstbit(crc,#0)
        crc = lsr(crc,#1)
        if (!c) jump 1f
        crc = xor(crc,polynomial)
1:      { nop }:endloop0
        { nop }:endloop1
.Ldone: r0 = crc
        jumpr r31
