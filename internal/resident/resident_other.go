//go:build !linux

package resident

func unmapBinary() {}
