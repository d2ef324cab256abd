// SPDX-License-Identifier: GPL-2.0-or-later

// Calls C, which calls Go, which calls C, for the given milliseconds.
package main

// void c_outer(void);
// void c_spin(void);
import "C"

import (
	"os"
	"strconv"
	"time"
)

var sink byte

// Makes the goroutine's stack move while C frames refer to it.
//
//go:noinline
func grow(depth int) byte {
	var room [512]byte
	room[depth] = sink
	if depth == 0 {
		return room[sink]
	}
	return grow(depth-1) + room[sink]
}

//export callback
func callback() {
	sink = grow(100)
	C.c_spin()
}

//go:noinline
func outer(done chan bool) {
	C.c_outer()
	done <- true
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
	_, _ = os.Stdout.WriteString("warm\n")
	done := make(chan bool)
	for time.Now().Before(end) {
		go outer(done)
		<-done
	}
}
