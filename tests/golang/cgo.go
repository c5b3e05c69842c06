// Joins chain.go to make a program that has C code too.
package main

// __attribute__((noinline, visibility("default"))) int written_in_c(int x) { return 3 * x; }
import "C"

func init() {
	sink = int(C.written_in_c(1))
}
