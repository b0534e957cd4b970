// int header(struct link *link, unsigned key, int word)
// A header's parser: a cascade that unpacks and descrambles each field, and keeps a checksum.
        .target hexagon
        .text
        .globl header
        .type header,@function
header:
        r3 = #0
        r4 = extractu(r2,#3,#1)
        r4 = xor(r4,r1)
        memw(r0+#48) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#31)
        r4 = extractu(r2,#5,#4)
        r4 = xor(r4,r1)
        memw(r0+#52) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#33)
        r4 = extractu(r2,#7,#9)
        r4 = xor(r4,r1)
        memw(r0+#56) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#39)
        r4 = extractu(r2,#2,#2)
        r4 = xor(r4,r1)
        memw(r0+#60) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#49)
        r4 = extractu(r2,#10,#4)
        r4 = xor(r4,r1)
        memw(r0+#64) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#63)
        r4 = extractu(r2,#6,#14)
        r4 = xor(r4,r1)
        memw(r0+#68) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#81)
        r4 = extractu(r2,#4,#3)
        r4 = xor(r4,r1)
        memw(r0+#72) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#103)
        r4 = extractu(r2,#9,#7)
        r4 = xor(r4,r1)
        memw(r0+#76) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#39)
        r4 = extractu(r2,#12,#1)
        r4 = xor(r4,r1)
        memw(r0+#16) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#69)
        r4 = extractu(r2,#3,#13)
        r4 = xor(r4,r1)
        memw(r0+#20) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#103)
        r4 = extractu(r2,#5,#5)
        r4 = xor(r4,r1)
        memw(r0+#24) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#51)
        r4 = extractu(r2,#11,#10)
        r4 = xor(r4,r1)
        memw(r0+#28) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#93)
        r4 = extractu(r2,#6,#2)
        r4 = xor(r4,r1)
        memw(r0+#32) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#49)
        r4 = extractu(r2,#2,#8)
        r4 = xor(r4,r1)
        memw(r0+#36) = r4
        r3 = add(r3,r4)
        r3 = mpyi(r3,#99)
        r0 = r3
        jumpr r31
        .uexit r0
        .size header, .-header
