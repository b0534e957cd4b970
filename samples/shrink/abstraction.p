// int abstraction(int x, int *record)
// One computation four times over, with two constants that differ, and other work between.
        .target hexagon
        .text
        .globl abstraction
        .type abstraction,@function
abstraction:
        allocframe(#0)
        r3 = #37
        r4 = add(r0,#10)
        r4 = mpyi(r4,r3)
        r4 = asl(r4,#2)
        r4 = and(r4,#252)
        r4 = memw(r1+r4<<#0)
        r4 = or(r4,#12)
        r4 = mpyi(r4,r4)
        r4 ^= lsr(r4,#7)
        r0 = xor(r0,r4)
        memw(r1+#0) = r0
        r4 = add(r0,#14)
        r4 = mpyi(r4,r3)
        r4 = asl(r4,#2)
        r4 = and(r4,#252)
        r4 = memw(r1+r4<<#0)
        r4 = or(r4,#51)
        r4 = mpyi(r4,r4)
        r4 ^= lsr(r4,#7)
        r0 = xor(r0,r4)
        r3 = sub(r0,r3)
        r4 = add(r0,#3)
        r4 = mpyi(r4,r3)
        r4 = asl(r4,#2)
        r4 = and(r4,#252)
        r4 = memw(r1+r4<<#0)
        r4 = or(r4,#40)
        r4 = mpyi(r4,r4)
        r4 ^= lsr(r4,#7)
        r0 = xor(r0,r4)
        memb(r1+#9) = r0
        r0 = brev(r0)
        r4 = add(r0,#29)
        r4 = mpyi(r4,r3)
        r4 = asl(r4,#2)
        r4 = and(r4,#252)
        r4 = memw(r1+r4<<#0)
        r4 = or(r4,#6)
        r4 = mpyi(r4,r4)
        r4 ^= lsr(r4,#7)
        r0 = xor(r0,r4)
        dealloc_return
        .uexit r0
        .size abstraction, .-abstraction
