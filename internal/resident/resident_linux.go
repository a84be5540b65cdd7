package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapBinary lets go of the pages of code and constants, most of which only served to start porta's libraries.
// They stay in the kernel's cache until it wants the room, and a page that is needed again is mapped again.
func unmapBinary() {
	maps, _ := os.ReadFile("/proc/self/smaps") // Without it, they stay.
	var start, end uintptr
	var readOnlyFile bool
	for line := range strings.Lines(string(maps)) {
		switch fields := strings.Fields(line); {
		case !strings.HasSuffix(fields[0], ":"): // A mapping's heading.
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnlyFile = err == nil && len(fields) > 5 && fields[5][0] == '/' && (fields[1] == "r--p" || fields[1] == "r-xp")
		case readOnlyFile && fields[0] == "Anonymous:" && fields[1] == "0": // No page differs from the file's, as a relocated one does.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
