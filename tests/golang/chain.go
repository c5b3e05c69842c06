// Two inlined calls. The program prints a return address inside them, as the runtime sees it.
package main

import "runtime"

var sink int

//go:noinline
func probe() {
	var callers [1]uintptr
	runtime.Callers(2, callers[:])
	println(callers[0])
}

func inner() {
	probe() // @main.inner
}

func middle() {
	inner() // @main.middle
	sink++
}

//go:noinline
func outer() { // @declaration
	middle() // @main.outer
	sink++
}

func main() {
	outer()
}
