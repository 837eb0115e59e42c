package main

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// These read Linux's /proc, and give NaN where there is none.

const ticksPerSecond = 100

// cpuSeconds counts a process with its children, both running and ended.
func cpuSeconds(pid int) float64 {
	// Positions after the command's name in /proc/PID/stat.
	const parent, firstTime, afterTimes = 1, 11, 15
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	if len(paths) == 0 {
		return math.NaN()
	}
	id, ticks := strconv.Itoa(pid), 0.0
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if err == nil && len(fields) >= afterTimes && (path == "/proc/"+id+"/stat" || fields[parent] == id) {
			for _, field := range fields[firstTime:afterTimes] {
				n, _ := strconv.ParseFloat(field, 64)
				ticks += n
			}
		}
	}
	return ticks / ticksPerSecond
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func peakMegabytes(pid int) float64 {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	match := peakResident.FindSubmatch(status)
	if match == nil {
		return math.NaN()
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024 / 1e6
}
