// Package web tests porta's pages in a real browser.
package web

import (
	"testing"

	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
