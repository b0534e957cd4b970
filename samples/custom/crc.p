; CRC-32 of n bytes, a bit at a time, n > 0.
        .target vliw3
        .reg r p, n, crc, byte, bit
crc32:  .entry p, n
        MVC crc,-1
next:   LOADub byte,(p)
        ADD p,p,1
        XOR crc,crc,byte
        .loop 8
        SHL bit,crc,31
        SHRi bit,bit,31
        AND bit,bit,0xEDB88320
        SHRu crc,crc,1
        XOR crc,crc,bit
        .endloop
        SUB n,n,1
        BTRUE n,next
        XOR crc,crc,-1
        RETURN
        .uexit crc
