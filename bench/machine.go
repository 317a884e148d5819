package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"
)

func describeMachine() (string, error) {
	syncTime, err := measureSync()
	return fmt.Sprintf("%s, %d cores, %.0f GiB, %s/%s, %s. Appending 4 KiB with fsync takes %.2f ms.",
		cmp.Or(procField("/proc/cpuinfo", "model name"), "Unknown processor"), runtime.NumCPU(),
		float64(procBytes("/proc/meminfo", "MemTotal"))/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version(), syncTime), err
}

// measureSync returns the median in milliseconds, in the temporary folder where every system keeps its data. A figure
// near zero gives away a folder that is held in memory.
func measureSync() (_ float64, err error) {
	file, err := os.CreateTemp("", "freshet-bench-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	page, samples := make([]byte, 4096), make([]float64, 21)
	for i := range samples {
		began := time.Now()
		_, err := file.Write(page)
		if err := errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		samples[i] = milliseconds(time.Since(began))
	}
	return median(samples), nil
}

// procField returns the value in a "name: value" line of a file in /proc, or "" if there is none.
func procField(path, name string) string {
	content, _ := os.ReadFile(path) // only Linux has these files
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// procBytes reads a procField that is a size, and returns 0 if there is none.
func procBytes(path, name string) int64 {
	kibibytes, _ := strconv.ParseInt(strings.TrimSuffix(procField(path, name), " kB"), 10, 64)
	return kibibytes << 10
}
