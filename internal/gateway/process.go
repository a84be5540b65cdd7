package gateway

import (
	"fmt"
	"os"
	"runtime"
)

// exposeProcess uses the names that Prometheus's own client gives these. The last two are Linux's.
func exposeProcess(e *exposition) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	e.single("go_goroutines", "gauge", "Goroutines.", int64(runtime.NumGoroutine()))
	e.single("go_memstats_heap_inuse_bytes", "gauge", "Bytes of the heap in use.", int64(memory.HeapInuse))
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		e.single("process_open_fds", "gauge", "Open file descriptors.", int64(len(open)))
	}
	var size, resident int64
	pages, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(pages), &size, &resident); err == nil {
		e.single("process_resident_memory_bytes", "gauge", "Resident memory.", resident*int64(os.Getpagesize()))
	}
}
