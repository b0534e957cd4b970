// The sum of 16-bit words, as in an Internet header. The twin of checksum.c.
        .target hexagon
        .text
        .globl checksum
        .reg r words, n, word, sum
        .reg p some
checksum:
        words = r0
        n = r1
        .restrict words
        sum = #0
        some = cmp.gt(n,#0)
        if (!some) jump .Ldone
        loop0(.Lnext,n)
.Lnext: word = memuh(words++#2)
        { sum = add(sum,word) }:endloop0
.Ldone: word = lsr(sum,#16)
        sum = zxth(sum)
        r0 = add(sum,word)
        jumpr r31
        .uexit r0
