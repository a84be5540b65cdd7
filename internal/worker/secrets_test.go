package worker

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"porta/internal/config"
)

func TestEachValueOfAShownFileIsASecret(t *testing.T) {
	file := filepath.Join(t.TempDir(), ".env")
	text := "\ufeffalone-on-its-line\r\nexport A='in single quotes'\nB=\"before-a-comment\" # staging\nC=has #a-mark\nPORT=80\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	found := handedSecrets(&config.Config{Sandbox: config.Sandbox{Show: []string{file}}})
	for value, want := range map[string]bool{"alone-on-its-line": true, "in single quotes": true, "before-a-comment": true, "has #a-mark": true, "80": false} {
		if slices.Contains(found, value) != want {
			t.Errorf("%q is a secret: want %t, in %q", value, want, found)
		}
	}
}
