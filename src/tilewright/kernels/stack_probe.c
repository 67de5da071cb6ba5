/* Windows grows a stack a page at a time, so code with a large frame first calls this to touch
 * each page. It must keep every register that is not scratch. */
#if defined(__x86_64__)
__asm__(".text\n"
        ".globl ___chkstk_ms\n"
        "___chkstk_ms:\n"
        "  pushq %rdx\n"
        "  xorl %edx, %edx\n"
        "1:\n"
        "  testb $0, (%rsp,%rdx)\n"
        "  subq $4096, %rdx\n"
        "  pushq %rdx\n"
        "  addq %rax, %rdx\n"
        "  popq %rdx\n"
        "  jns 1b\n"
        "  negq %rax\n"
        "  testb $0, (%rsp,%rax)\n"
        "  negq %rax\n"
        "  popq %rdx\n"
        "  retq\n");
#else
__asm__(".text\n"
        ".globl __chkstk\n"
        "__chkstk:\n"
        "  sub x16, sp, x15, lsl #4\n"
        "  mov x17, sp\n"
        "1:\n"
        "  ldr xzr, [x17]\n"
        "  sub x17, x17, #4096\n"
        "  cmp x17, x16\n"
        "  b.hi 1b\n"
        "  ldr xzr, [x16]\n"
        "  ret\n");
#endif
