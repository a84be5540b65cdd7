package toolchain

import (
	"encoding/json"
	"encoding/pem"

	"porta/internal/sandbox"
)

// Chromium returns the policy by which Chromium and Chrome trust the run's own authority, which one of layers holds.
// They read none of the usual variables.
func Chromium(layers []sandbox.Layer) (sandbox.Layer, error) {
	block, _ := pem.Decode(bundle(layers))
	if block == nil {
		return sandbox.Layer{}, nil
	}
	policy, err := json.Marshal(map[string][][]byte{"CACertificates": {block.Bytes}})
	var layer sandbox.Layer
	for _, dir := range []string{"/etc/chromium", "/etc/opt/chrome"} {
		layer.Mounts = append(layer.Mounts, sandbox.File(dir+"/policies/managed/porta.json", policy))
	}
	return layer, err
}
