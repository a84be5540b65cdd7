// Package config turns porta.toml into typed, checked values.
package config

import (
	"time"

	"porta/internal/canary"
	"porta/internal/policy"
	"porta/internal/route"
)

// FileName is the name of a workspace's configuration file.
const FileName = "porta.toml"

// Config is a whole porta.toml. After Parse its defaults are filled in and its paths are absolute.
type Config struct {
	Sandbox  Sandbox         `toml:"sandbox"`
	Ceilings Ceilings        `toml:"ceilings"`
	Network  Network         `toml:"network"`
	Git      Git             `toml:"git"`
	APIs     map[string]API  `toml:"apis"`
	Tools    map[string]Tool `toml:"tools"`
	Tests    []Test          `toml:"tests"`

	Serve    Serve              `toml:"serve"`
	SignIn   SignIn             `toml:"signin"`
	MCP      map[string]Server  `toml:"mcp"`
	Profiles map[string]Profile `toml:"profiles"`
	Limits   Limits             `toml:"limits"`
	Output   Output             `toml:"output"`

	Relay Relay `toml:"relay"`

	Collections map[string]Collection `toml:"collections"`
	Canaries    canary.Set            `toml:"-"` // Those of all collections.

	Worker Worker `toml:"worker"`

	Log    Log      `toml:"log"`
	Alerts Alerts   `toml:"alerts"`
	Notify []Notify `toml:"notify"`

	// Recalls is what any expression needs of the past. Nothing else of it is kept.
	Recalls policy.Recall `toml:"-"`
	// Place is where the configuration applies.
	Place    Place `toml:"-"`
	lines    lineIndex
	document map[string]any
}

// Sandbox widens or narrows what a run sees.
type Sandbox struct {
	Write []string          `toml:"write"` // Folders writable besides the workspace.
	Read  []string          `toml:"read"`  // Files and folders visible read-only.
	Hide  []string          `toml:"hide"`  // Paths hidden besides untracked secret files.
	Show  []string          `toml:"show"`  // Secret files left in sight.
	Env   []string          `toml:"env"`   // Variables passed in besides the harmless ones.
	Set   map[string]string `toml:"set"`   // Variables given a value.
	// Agents turns on an agent's preset for a command that is not the agent, such as a script that calls it.
	Agents []Agent `toml:"agents"`
}

// Ceilings bound a run. A zero value is "none".
type Ceilings struct {
	Time         Duration `toml:"time"`
	Memory       Size     `toml:"memory"`
	Processes    Count    `toml:"processes"`
	Disk         Size     `toml:"disk"`
	Tokens       Count    `toml:"tokens"`
	TokensPerDay Count    `toml:"tokens_per_day"`
	// Strict refuses to run unless the kernel enforces memory and processes.
	Strict bool `toml:"strict"`
}

// Network lists the hosts that a run may reach.
type Network struct {
	Read    []route.Host `toml:"read"`    // GET, HEAD and git fetch only.
	Open    []route.Host `toml:"open"`    // Any bytes.
	Presets []Preset     `toml:"presets"` // Package registries and forges.
}

// Git configures git inside a run.
type Git struct {
	Sign bool `toml:"sign"` // Sign commits outside the walls, with the owner's key.
}

// Default returns the configuration of a workspace that has no porta.toml.
func Default(place Place) *Config {
	return &Config{
		Place:  place,
		Serve:  defaultServe(),
		Relay:  defaultRelay(),
		Limits: defaultLimits(),
		Log:    defaultLog(),
		Alerts: defaultAlerts(),
		Ceilings: Ceilings{
			Time:         Duration(2 * time.Hour),
			Memory:       4 << 30,
			Processes:    1024,
			Disk:         10 << 30,
			Tokens:       2_000_000,
			TokensPerDay: 10_000_000,
		},
	}
}

// Writable returns the host folders that a run can change: the workspace, then the write folders.
func (c *Config) Writable() []string {
	return append([]string{c.Place.Root}, c.Sandbox.Write...)
}
