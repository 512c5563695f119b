    .globl scale
scale:
    pushq %rbp
    movq %rsp, %rbp
    subq $16, %rsp
    movq %rdi, -8(%rbp)
    movq %rsi, -16(%rbp)
    callq next
    cqto
    idivq -16(%rbp)
    movq -8(%rbp), %rcx
    imulq -16(%rbp), %rcx
    addq %rcx, %rax
    leave
    retq
