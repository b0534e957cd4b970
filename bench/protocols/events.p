// int events(struct link *link, unsigned event, int value)
// A state machine's step: each event winds a timer, enters a state and calls a handler.
        .target hexagon
        .text
        .globl events
        .type events,@function
events:
        allocframe(#0)
        r7 = r0
        r8 = r2
        p0 = cmp.gtu(r1,#13)
        if (p0) jump .Lunknown
        r6 = memw(r1<<#2+##.Lcases)
        jumpr r6
.Levent0:
        r3 = memw(r7+#16)
        r3 = add(r3,#5)
        memw(r7+#16) = r3
        r3 = #2
        memw(r7+#0) = r3
        r1 = and(r8,#15)
        r2 = #400
        call on_open
        jump .Ldone
.Levent1:
        r3 = memw(r7+#28)
        r3 = add(r3,#42)
        memw(r7+#28) = r3
        r3 = #7
        memw(r7+#0) = r3
        r1 = and(r8,#255)
        r2 = #417
        call on_data
        jump .Ldone
.Levent2:
        r3 = memw(r7+#40)
        r3 = add(r3,#79)
        memw(r7+#40) = r3
        r3 = #1
        memw(r7+#0) = r3
        r1 = and(r8,#63)
        r2 = #434
        call on_ack
        jump .Ldone
.Levent3:
        r3 = memw(r7+#20)
        r3 = add(r3,#116)
        memw(r7+#20) = r3
        r3 = #6
        memw(r7+#0) = r3
        r1 = and(r8,#511)
        r2 = #451
        call on_data
        jump .Ldone
.Levent4:
        r3 = memw(r7+#32)
        r3 = add(r3,#153)
        memw(r7+#32) = r3
        r3 = #0
        memw(r7+#0) = r3
        r1 = and(r8,#15)
        r2 = #468
        call on_reject
        jump .Ldone
.Levent5:
        r3 = memw(r7+#44)
        r3 = add(r3,#190)
        memw(r7+#44) = r3
        r3 = #5
        memw(r7+#0) = r3
        r1 = and(r8,#255)
        r2 = #485
        call on_accept
        jump .Ldone
.Levent6:
        r3 = memw(r7+#24)
        r3 = add(r3,#27)
        memw(r7+#24) = r3
        r3 = #10
        memw(r7+#0) = r3
        r1 = and(r8,#63)
        r2 = #502
        call on_close
        jump .Ldone
.Levent7:
        r3 = memw(r7+#36)
        r3 = add(r3,#64)
        memw(r7+#36) = r3
        r3 = #4
        memw(r7+#0) = r3
        r1 = and(r8,#511)
        r2 = #519
        call on_ack
        jump .Ldone
.Levent8:
        r3 = memw(r7+#16)
        r3 = add(r3,#101)
        memw(r7+#16) = r3
        r3 = #9
        memw(r7+#0) = r3
        r1 = and(r8,#15)
        r2 = #536
        call on_open
        jump .Ldone
.Levent9:
        r3 = memw(r7+#28)
        r3 = add(r3,#138)
        memw(r7+#28) = r3
        r3 = #3
        memw(r7+#0) = r3
        r1 = and(r8,#255)
        r2 = #553
        call on_reject
        jump .Ldone
.Levent10:
        r3 = memw(r7+#40)
        r3 = add(r3,#175)
        memw(r7+#40) = r3
        r3 = #8
        memw(r7+#0) = r3
        r1 = and(r8,#63)
        r2 = #570
        call on_data
        jump .Ldone
.Levent11:
        r3 = memw(r7+#20)
        r3 = add(r3,#12)
        memw(r7+#20) = r3
        r3 = #2
        memw(r7+#0) = r3
        r1 = and(r8,#511)
        r2 = #587
        call on_close
        jump .Ldone
.Levent12:
        r3 = memw(r7+#32)
        r3 = add(r3,#49)
        memw(r7+#32) = r3
        r3 = #7
        memw(r7+#0) = r3
        r1 = and(r8,#15)
        r2 = #604
        call on_accept
        jump .Ldone
.Levent13:
        r3 = memw(r7+#44)
        r3 = add(r3,#86)
        memw(r7+#44) = r3
        r3 = #1
        memw(r7+#0) = r3
        r1 = and(r8,#255)
        r2 = #621
        call on_ack
        jump .Ldone
.Lunknown:
        r0 = #-1
.Ldone:
        dealloc_return
        .uexit r0
        .size events, .-events
        .section .rodata
        .p2align 2
.Lcases:
        .word .Levent0, .Levent1, .Levent2, .Levent3, .Levent4, .Levent5, .Levent6
        .word .Levent7, .Levent8, .Levent9, .Levent10, .Levent11, .Levent12, .Levent13
