//go:build !linux

package gitview

func dropDefaultACL(string) {}
