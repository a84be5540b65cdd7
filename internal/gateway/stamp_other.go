//go:build !unix

package gateway

func stampOf(path string) stamp { return newPathStamp(path) }
