package gitrepo

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
)

// Staged reports whether the index names a file with exactly this content.
// Only someone who has read the content can have put that name there.
func (r Repo) Staged(content []byte) bool {
	if !r.Verified() {
		return false
	}
	index, err := ReadFile(filepath.Join(r.GitDir, "index"), maxIndex)
	id, _ := hex.DecodeString((&Objects{newHash: r.hash()}).BlobID(content))
	return err == nil && bytes.Contains(index, id)
}
