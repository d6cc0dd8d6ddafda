package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// proc returns a file under Linux's /proc. Other systems have none.
func proc(file string) string {
	data, _ := os.ReadFile("/proc/" + file)
	return string(data)
}

func procField(file, name string) string {
	if m := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.+)$`).FindStringSubmatch(proc(file)); m != nil {
		return m[1]
	}
	return "unknown"
}

// processorTime returns the milliseconds that a process and its children have run, or NaN.
func processorTime(pid int) (total float64) {
	const msPerTick = 10
	files := []string{fmt.Sprint("/proc/", pid, "/stat")}
	if pid != os.Getpid() { // Looking for children takes time, which would count as this process's own.
		files, _ = filepath.Glob("/proc/[0-9]*/stat")
	}
	for _, file := range files {
		own, stat, _ := strings.Cut(proc(strings.TrimPrefix(file, "/proc/")), " ")
		fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
		if id := strconv.Itoa(pid); len(fields) < 15 || own != id && fields[1] != id {
			continue
		}
		for _, field := range fields[11:15] { // Its own time, and that of children that have ended.
			ticks, _ := strconv.ParseFloat(field, 64)
			total += ticks * msPerTick
		}
	}
	return cmp.Or(total, math.NaN())
}
