package resident

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func residentFilePages(t *testing.T) (kilobytes int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "RssFile:")
	if _, err := fmt.Sscan(rest, &kilobytes); err != nil {
		t.Fatal(err)
	}
	return kilobytes
}

func TestUnmappedPagesLeaveAndComeBack(t *testing.T) {
	before := residentFilePages(t)
	unmapBinary()
	if after := residentFilePages(t); after >= before {
		t.Errorf("%d kB of files were resident, and now %d", before, after)
	}
}
