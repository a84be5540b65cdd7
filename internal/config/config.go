// Package config turns porta.toml into typed, checked values.
//
// The comment at the end of a key's field is its line in docs/reference/configuration.md and in the JSON Schema.
// After changing one, run go test ./packaging/reference -update.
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
	Sandbox  Sandbox         `toml:"sandbox"`  // What a run can read and write, and its variables.
	Ceilings Ceilings        `toml:"ceilings"` // What a run may use up.
	Network  Network         `toml:"network"`  // The hosts that a run may reach.
	Git      Git             `toml:"git"`      // Git inside a run.
	APIs     map[string]API  `toml:"apis"`     // A credential, and what it is for.
	Tools    map[string]Tool `toml:"tools"`    // A tool, and the rules for it.
	Tests    []Test          `toml:"tests"`    // A call and its expected verdict. A file with a failing test does not load.

	Serve    Serve              `toml:"serve"`    // Where the gateway and the web inbox listen, and what they keep.
	SignIn   SignIn             `toml:"signin"`   // How staff sign in to the pages, and what their groups may do.
	MCP      map[string]Server  `toml:"mcp"`      // An MCP server behind the gateway.
	Profiles map[string]Profile `toml:"profiles"` // A kind of conversation, and what it may use.
	Limits   Limits             `toml:"limits"`   // What each account may use up. They do not apply to runs.
	Output   Output             `toml:"output"`   // What a reply may show.

	Relay Relay `toml:"relay"` // The public end of remote tasks.

	Collections map[string]Collection `toml:"collections"` // A set of documents, and who may change it.
	Canaries    canary.Set            `toml:"-"`           // Those of all collections.

	Worker Worker `toml:"worker"` // The end of remote tasks that is at home.

	Log    Log      `toml:"log"`    // What the log keeps.
	Alerts Alerts   `toml:"alerts"` // When an alert is raised.
	Notify []Notify `toml:"notify"` // A receiver of notices, with exactly one of webhook, ntfy and mail.

	// Recalls is what any expression needs of the past. Nothing else of it is kept.
	Recalls policy.Recall `toml:"-"`
	// Place is where the configuration applies.
	Place    Place `toml:"-"`
	lines    lineIndex
	document map[string]any
}

// Sandbox widens or narrows what a run sees.
type Sandbox struct {
	Write  []string          `toml:"write"`  // Folders writable besides the workspace.
	Read   []string          `toml:"read"`   // Files and folders visible read-only.
	Hide   []string          `toml:"hide"`   // Paths hidden besides untracked secret files.
	Show   []string          `toml:"show"`   // Secret files left in sight.
	Env    []string          `toml:"env"`    // Variables passed in besides the harmless ones.
	Set    map[string]string `toml:"set"`    // Variables given a value.
	Agents []Agent           `toml:"agents"` // Agents whose presets apply to a command that is not the agent, such as a script that calls it.
}

// Ceilings bound a run. A zero value is "none".
type Ceilings struct {
	Time         Duration `toml:"time"`           // How long a run may last.
	Memory       Size     `toml:"memory"`         // The memory of all its processes.
	Processes    Count    `toml:"processes"`      // How many processes it may have at once.
	Disk         Size     `toml:"disk"`           // The growth of everything writable.
	Tokens       Count    `toml:"tokens"`         // A run's output and uncached input.
	TokensPerDay Count    `toml:"tokens_per_day"` // The same, for the workspace over the last 24 hours.
	StoredPerDay Size     `toml:"stored_per_day"` // What the agent's calls may put in porta's state. Past it they are refused, and the run goes on.
	Strict       bool     `toml:"strict"`         // Refuse to run unless the kernel enforces memory and processes.
}

// Network lists the hosts that a run may reach.
type Network struct {
	Read    []route.Host `toml:"read"`    // Hosts for GET, HEAD and git fetch only.
	Open    []route.Host `toml:"open"`    // Hosts for any bytes. porta cannot see inside.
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
			StoredPerDay: defaultStoredPerDay,
		},
	}
}

// Writable returns the host folders that a run can change: the workspace, then the write folders.
func (c *Config) Writable() []string {
	return append([]string{c.Place.Root}, c.Sandbox.Write...)
}
