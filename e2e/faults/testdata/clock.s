#include "textflag.h"

TEXT ·hookClock(SB), NOSPLIT, $0
	MOVQ runtime·vdsoClockgettimeSym(SB), AX
	MOVQ AX, ·realClock(SB)
	LEAQ shiftedClock<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET

// The C function clock_gettime: DI is the clock, and SI the timespec to fill.
TEXT shiftedClock<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ DI
	PUSHQ SI
	PUSHQ SI // aligns the stack
	MOVQ  ·realClock(SB), AX
	CALL  AX
	POPQ  SI
	POPQ  SI
	POPQ  DI
	TESTL DI, DI // CLOCK_REALTIME is 0
	JNZ   done
	MOVQ  ·clockShift(SB), CX
	MOVQ  (CX), CX
	ADDQ  CX, (SI)

done:
	RET
