package push

import (
	"maps"
	"path/filepath"
	"slices"

	"porta/internal/githelper"
	"porta/internal/gitrepo"
	"porta/internal/paths"
	"porta/internal/request"
	"porta/internal/sandbox"
)

// standIn ends the name of a file that stands beside a submodule's local path
// inside a run. "git clone" asks no helper for a path at which it finds nothing,
// but it takes a bundle for something.
const standIn = ".bundle"

// Inside returns what sends a run's git to porta's helpers. The settings belong
// in its global configuration. They apply in the pinned repositories alone, and
// leave every URL as it is.
//
// A remote that the agent can write is left to plain git, so its hooks run inside the walls.
func (t *Tool) Inside(pins gitrepo.Pins) (settings gitrepo.Config, mounts []sandbox.Mount) {
	own := map[string]gitrepo.Config{}
	for _, remote := range pins.Remotes {
		if t.writable(pins, remote.Fetch) && t.writable(pins, remote.Push[0]) {
			continue
		}
		own[remote.GitDir] = append(own[remote.GitDir], gitrepo.Entry{Key: gitrepo.Key("remote." + remote.Name + ".vcs"), Value: "porta"})
		if remote.GitDir != pins.Repo.CommonDir && filepath.IsAbs(remote.Fetch.Real) && !paths.Exists(remote.GitDir) {
			mounts = append(mounts, sandbox.File(remote.Fetch.Real+standIn, []byte("# v2 git bundle\n\n")))
		}
	}

	for _, gitDir := range slices.Sorted(maps.Keys(own)) {
		config := append(own[gitDir], transport()...).Encode()
		file := "/run/porta/remotes-" + request.Digest(config)[:16] // Most submodules share one.
		mounts = append(mounts, sandbox.File(file, config))
		settings = append(settings, githelper.Include(file, gitDir, ""), githelper.Include(file, gitDir, "/worktrees/*"))
	}
	if len(settings) > 0 {
		mounts = append(mounts, sandbox.Link(githelper.RemotePath, sandbox.Porta), sandbox.Link(githelper.LFSPath, sandbox.Porta))
	}
	return settings, mounts
}

func transport() gitrepo.Config {
	return gitrepo.Config{
		{Key: "protocol.porta.allow", Value: "always"},
		{Key: "lfs.standalonetransferagent", Value: "porta"},
		{Key: "lfs.customtransfer.porta.path", Value: githelper.LFSPath},
		{Key: "lfs.locksverify", Value: "false"},
	}
}
