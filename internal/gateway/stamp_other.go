//go:build !unix

package gateway

func stamp(path string) (stands func() bool) { return stampByPath(path) }
