// Describe writes what a release says about porta. scripts/release runs it; it is no part of the binary.
//
//	describe SHARE VERSION GOOS/GOARCH
//
// SHARE gets the man pages, the shells' completions, and the dependencies of that target with their licences.
package main

import (
	"log"
	"os"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: describe SHARE VERSION GOOS/GOARCH")
	}
	share, version, target := folder(os.Args[1]), os.Args[2], os.Args[3]
	if err := writeCommands(share, version); err != nil {
		log.Fatal(err)
	}
	if err := writeDependencies(share, target); err != nil {
		log.Fatal(err)
	}
}

type folder string

func (f folder) write(name string, content []byte) error {
	path := filepath.Join(string(f), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
