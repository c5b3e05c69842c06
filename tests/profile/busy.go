// Writes a CPU profile of itself, with samples in Go and in C.
package main

/*
static volatile unsigned sink;
static inline __attribute__((always_inline)) void stir(void) { sink = sink * 3 + 1; }
__attribute__((noinline)) void spin_in_c(void) { for (int i = 0; i < 5000000; ++i) stir(); }

#include <stdint.h>
#include <time.h>
static long cpu_milliseconds(void) { return clock() / (CLOCKS_PER_SEC / 1000); }

// What runtime.SetCgoTraceback calls. It blames every sample in C on spin_in_c.
struct trace { uintptr_t context, signal_context, *buffer, size; };
void trace_c(struct trace* trace) {
	trace->buffer[0] = (uintptr_t)spin_in_c + 2;
	trace->buffer[1] = 0;
}
*/
import "C"

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
)

var sink uint

func stir() { sink = sink*3 + 1 }

func work(context.Context) {
	for C.cpu_milliseconds() < 400 {
		for i := 0; i < 5000000; i++ {
			stir()
		}
		C.spin_in_c()
	}
}

func main() {
	runtime.SetCgoTraceback(0, C.trace_c, nil, nil)
	file, err := os.Create(os.Args[1])
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		panic(err)
	}
	pprof.Do(context.Background(), pprof.Labels("task", "stirring"), work)
	pprof.StopCPUProfile()
}
