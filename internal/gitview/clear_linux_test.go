package gitview

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestClearLeavesNoDefaultACL(t *testing.T) {
	// Version 2, and no permission for the owner, the group or others.
	const closed = "\x02\x00\x00\x00" + "\x01\x00\x00\x00\xff\xff\xff\xff" + "\x04\x00\x00\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	state := t.TempDir()
	dir := privateDir(Dir(state))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	modeOfNewFile := func() os.FileMode {
		must(os.WriteFile(dir+"/file", nil, 0o600))
		info, err := os.Stat(dir + "/file")
		must(err)
		return info.Mode()
	}
	must(os.MkdirAll(dir, 0o700))
	must(unix.Setxattr(dir, "system.posix_acl_default", []byte(closed), 0))
	before := modeOfNewFile()
	must(Clear(state))
	if after := modeOfNewFile(); before != 0 || after != 0o600 {
		t.Errorf("a new file has the mode %v before, and %v after", before, after)
	}
}
