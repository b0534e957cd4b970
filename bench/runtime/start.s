// Start-up and system calls, for QEMU's user mode and for `ppca run`.
        .text
        .globl _start, read, write
        .type _start,@function
_start: { call main }
        { r6 = #93 }                    // exit
        { trap0(#1) }

        .type read,@function
read:   { r6 = #63 }
        { trap0(#1) }
        { jumpr r31 }

        .type write,@function
write:  { r6 = #64 }
        { trap0(#1) }
        { jumpr r31 }
