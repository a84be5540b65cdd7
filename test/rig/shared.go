package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Shared returns the path of public test data or of a peer's source. These are
// not porta's, so they lie beside the repository in ../shared, or in $PORTA_SHARED.
// Only benchmarks and CI extras may need them.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(cmp.Or(os.Getenv("PORTA_SHARED"), filepath.Join(Repository(), "..", "shared")), name)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, err.Error()+": docs/performance.md says where the data comes from")
	}
	return path
}
