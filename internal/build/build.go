// Package build tells what the go command recorded in this binary.
package build

import "runtime/debug"

// Info names a build. One that was made outside a repository, or with -buildvcs=false, has the version "(devel)" and no commit.
type Info struct {
	Version   string `json:"version"` // The commit's tag, or a pseudo-version. It ends in "+dirty" if files had changed.
	Commit    string `json:"commit"`
	Committed string `json:"committed"`
	Go        string `json:"go"`
	Platform  string `json:"platform"`
}

// Read returns this binary's Info.
func Read() Info {
	recorded, _ := debug.ReadBuildInfo() // A module always has it.
	settings := map[string]string{}
	for _, s := range recorded.Settings {
		settings[s.Key] = s.Value
	}
	return Info{
		Version: recorded.Main.Version, Commit: settings["vcs.revision"], Committed: settings["vcs.time"],
		Go: recorded.GoVersion, Platform: settings["GOOS"] + "/" + settings["GOARCH"],
	}
}
