// SPDX-License-Identifier: GPL-2.0-or-later

// Spends the milliseconds in its second argument below a known chain of calls.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64
var kept []byte

func inlined(value uint64) uint64 {
	return value*6364136223846793005 + value>>7 + 1
}

//go:noinline
func spin() {
	value := sink
	for i := 0; i < 200000; i++ {
		value = inlined(value)
	}
	sink = value
}

//go:noinline
func inner(mode string) {
	switch mode {
	case "spin":
		spin()
	case "clock": // the vDSO, on the system stack
		for i := 0; i < 1000; i++ {
			sink += uint64(time.Now().UnixNano())
		}
	case "systemstack":
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
	case "signal":
		runtime.LockOSThread()
		_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	case "garbage":
		kept = make([]byte, 40000)
	}
}

//go:noinline
func middle(mode string) {
	inner(mode)
}

//go:noinline
func outer(mode string, end time.Time) {
	for time.Now().Before(end) {
		middle(mode)
	}
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[2])
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	_, _ = os.Stdout.WriteString("warm\n")
	outer(os.Args[1], time.Now().Add(time.Duration(milliseconds)*time.Millisecond))
}
