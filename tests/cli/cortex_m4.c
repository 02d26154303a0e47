/* Starts a Cortex-M4 with its floating-point unit on, and hands over to newlib's semihosted start-up. */
extern void _start(void);

static void reset(void) {
  *(volatile unsigned*)0xE000ED88 |= 0xFU << 20; /* CPACR */
  __asm volatile("dsb; isb");
  _start();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20400000, reset};
