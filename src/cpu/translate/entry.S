/* Switching between translated code, the translator and the kernel. thread.h declares these entry points. */
#include <sys/syscall.h>

#include "cpu/translate/slots.h"

    .intel_syntax noprefix
    .text

.macro entry name
    .globl \name
    .hidden \name
\name:
.endm

/* r10 and r11 are missing because the program's values of them always live in their slots. */
.macro each_register action
    \action rax, 0
    \action rcx, 1
    \action rdx, 2
    \action rbx, 3
    \action rbp, 5
    \action rsi, 6
    \action rdi, 7
    \action r8, 8
    \action r9, 9
    \action r12, 12
    \action r13, 13
    \action r14, 14
    \action r15, 15
    \action rsp, 4
.endm

.macro save name, number
    mov gs:[SLOT_REGISTER(\number)], \name
.endm

.macro restore name, number
    mov \name, gs:[SLOT_REGISTER(\number)]
.endm

.macro system_call_arguments /* from syscall(number, a, b, c, d, e, f) */
    mov rax, rdi
    mov rdi, rsi
    mov rsi, rdx
    mov rdx, rcx
    mov r10, r8
    mov r8, r9
    mov r9, [rsp + 8]
.endm

    .globl _start
_start:
    mov rdi, rsp
    call engine_start
    /* That returns once the program is loaded. What lies below its stack pointer is not used again. */
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    xorps xmm\n, xmm\n
    .endr
    jmp engine_enter

/* An indirect branch found no translation of r11. */
entry engine_miss
    mov gs:[SLOT_PC], r11
    mov r11d, EXIT_INDIRECT
/* Translated code leaves through here, with an exit code in r11. */
entry engine_exit
    mov gs:[SLOT_EXIT], r11d
    each_register save
    mov rsp, gs:[SLOT_STACK]
    pushfq
    pop qword ptr gs:[SLOT_FLAGS]
    jmp 1f
/* Goes on at the thread's pc, with the general registers in their slots and all others live. */
entry engine_enter
    mov rsp, gs:[SLOT_STACK]
    mov dword ptr gs:[SLOT_EXIT], EXIT_LOOKUP
1:  cld
    test dword ptr gs:[SLOT_FLAGS], FLAG_ALIGNMENT_CHECK
    jz 1f
    push 0
    popfq
1:
    /* The translator and Zydis use SSE alone, which leaves the upper halves of the vector registers as they are. */
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps gs:[SLOT_VECTORS + 16 * \n], xmm\n
    .endr
    mov rdi, gs:[SLOT_SELF]
    call dispatch
    mov gs:[SLOT_RESUME], rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps xmm\n, gs:[SLOT_VECTORS + 16 * \n]
    .endr
/* A signal that arrives between here and engine_resume_end is delivered on the spot: the slots hold the whole state. */
entry engine_resume
    cmp dword ptr gs:[SLOT_PENDING], 0
    jne 2f
    push qword ptr gs:[SLOT_FLAGS]
    popfq
    each_register restore
    mov r10, gs:[SLOT_BASE]
    jmp qword ptr gs:[SLOT_RESUME]
entry engine_resume_end
2:  int3
entry engine_trapped

entry syscall
    system_call_arguments
    syscall
    ret

/* A signal that arrives before the call is made, or that the kernel would restart it for, diverts to guarded_cancel. */
entry guarded_syscall
    system_call_arguments
entry guarded_check
    cmp dword ptr gs:[SLOT_PENDING], 0
    jne guarded_cancel
    syscall
entry guarded_done
    ret
entry guarded_cancel
    mov rax, SYSCALL_NOT_MADE
    ret

/* The child must not touch the stack that it was given, or that it shares with its parent. */
entry engine_clone
    push rbx
    push rbp
    mov rbx, rdi
    mov rbp, rsp
    mov rax, rsi
    mov rdi, [rdx]
    mov rsi, [rdx + 8]
    mov r10, [rdx + 24]
    mov r8, [rdx + 32]
    mov rdx, [rdx + 16]
    syscall
    test rax, rax
    jz 1f
    pop rbp
    pop rbx
    ret
1:  cmp rsp, rbp
    je 2f
    mov [rbx + SLOT_REGISTER(4)], rsp
2:  mov rsp, [rbx + SLOT_STACK]
    /* The child inherits the program's vector registers, which the translator has been using meanwhile. */
    mov rdi, rbx
    call clone_child_start
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps xmm\n, gs:[SLOT_VECTORS + 16 * \n]
    .endr
    jmp engine_enter

/* The kernel leaves the alignment check on for a handler, if the program had turned it on. */
entry engine_handler
    push 0
    popfq
    jmp interrupt_handle

/* Once the flag is set another thread may take over this one's stack. */
entry engine_exit_thread
    mov dword ptr [rsi], 1
    mov eax, SYS_exit
    syscall

entry engine_sigreturn
    mov rsp, rdi
entry engine_restorer
    mov eax, SYS_rt_sigreturn
    syscall

/* A fault at guest_copy_move goes on at guest_copy_done. */
entry guest_copy
    mov rcx, rdx
entry guest_copy_move
    rep movsb
entry guest_copy_done
    mov rax, rdx
    sub rax, rcx
    ret

    .section .note.GNU-stack, "", @progbits
