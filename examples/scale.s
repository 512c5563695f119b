    .globl scale
scale:                      # n * k + next(n) / k
    movq %rdi, n
    movq %rsi, k
    movq n, %rdi
    callq next
    cqto
    idivq k
    imulq k, n
    addq n, %rax
    retq
