package run

import (
	"context"

	"porta/internal/toolchain"
)

func (r *run) addToolchains(context.Context) error {
	setup, err := toolchain.Load(r.Workspace.State, r.Config)
	if err != nil {
		return err
	}
	r.apis = append(r.apis, setup.APIs...)
	r.add(setup.Layer)
	for _, why := range setup.Off {
		r.notice(why, "keep your settings in a file outside every workspace and write folder")
	}
	return nil
}

// addTrustStore must follow the way out, whose authority it passes on to Java and Chromium.
func (r *run) addTrustStore(context.Context) error {
	layer, err := toolchain.TrustStore(r.spec.Layers)
	r.add(layer)
	if err != nil || len(r.Config.Network.Read) == 0 { // A browser has no use for an API.
		return err
	}
	layer, err = toolchain.Chromium(r.spec.Layers)
	r.add(layer)
	return err
}
