//go:build !amd64 && !arm64

package sandbox

// There is no filter for this machine, and so no run.
const (
	auditArch = 0
	sysChmod  = 0
)
