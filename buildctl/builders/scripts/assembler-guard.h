/* clang does not say which files its assembler reads. So the object cache has it read this first,
   which turns .incbin and .include, in any letter case, into errors. A source that has one is then
   compiled again without this, and is not cached. See object_cache/assemblers.py. */
#pragma clang system_header
#ifdef __ASSEMBLER__
.irpc i, iI; .irpc n, nN; .irpc c, cC
.irp rest, bin, biN, bIn, bIN, Bin, BiN, BIn, BIN, lude, ludE, luDe, luDE, lUde, lUdE, lUDe, lUDE, \
  Lude, LudE, LuDe, LuDE, LUde, LUdE, LUDe, LUDE
.macro .\i\n\c\rest arguments:vararg
.error "assembler-guard.h"
.endm
.endr
.endr; .endr; .endr
#else
__asm__(
  ".irpc i, iI\n.irpc n, nN\n.irpc c, cC\n"
  ".irp rest, bin, biN, bIn, bIN, Bin, BiN, BIn, BIN, lude, ludE, luDe, luDE, lUde, lUdE, lUDe,"
  " lUDE, Lude, LudE, LuDe, LuDE, LUde, LUdE, LUDe, LUDE\n"
  ".macro .\\i\\n\\c\\rest arguments:vararg\n.error \"assembler-guard.h\"\n.endm\n"
  ".endr\n.endr\n.endr\n.endr");
#endif
