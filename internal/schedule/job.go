package schedule

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"porta/internal/config"
	"porta/internal/hint"
)

// A Job is a loop to start at set times. A workspace has at most one.
type Job struct {
	Workspace string
	At        string        // a systemd calendar event
	Porta     string        // this program
	Args      []string      // of `porta loop`
	Time      time.Duration // the longest that the loop lasts
	Memory    int64         // a cycle's ceiling in bytes, or 0 for none
	Env       []string      // as NAME=value; none is secret

	// Withheld names the variables that the loop would use if it started from
	// this shell, and that stay out of the unit because they may be secret.
	Withheld []string
	// Required names those of them without which no cycle starts.
	Required []string
}

// settings are the variables that say where things are kept and how the network is reached.
const settings = `LANG LC_ALL TZ XDG_STATE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME CODEX_HOME CLAUDE_CONFIG_DIR
	JAVA_HOME GOROOT GOPATH GOPROXY GOPRIVATE CARGO_HOME RUSTUP_HOME PYENV_ROOT GH_HOST GITLAB_HOST
	OPENAI_BASE_URL ANTHROPIC_BASE_URL SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy`

// NewJob returns a job that runs this porta with the given arguments, in the
// surroundings of the present shell. credentials names the variables that the
// agents' presets read.
func NewJob(cfg *config.Config, at string, args []string, longest time.Duration, credentials []string) (Job, error) {
	porta, err := os.Executable()
	if err != nil {
		return Job{}, err
	}
	if cfg.AgentCanWrite(porta) {
		return Job{}, hint.With(fmt.Errorf("a run could replace %s, which the schedule starts outside the walls", porta),
			"install porta outside the workspace, such as in ~/.local/bin, and schedule with that one")
	}
	job := Job{
		Workspace: cfg.Place.Root, At: at, Porta: porta, Args: args, Time: longest, Memory: int64(cfg.Ceilings.Memory),
		Env: []string{"PATH=" + strings.Join(cfg.SafePath(), ":")},
	}
	job.Required = slices.Clone(credentials)
	for _, api := range cfg.APIs {
		if s := api.Secret; s.Env != "" && s.File == "" && s.Command == nil {
			job.Required = append(job.Required, s.Env)
		}
	}
	job.Required = slices.Compact(slices.Sorted(slices.Values(job.Required)))
	credentials = slices.Concat(job.Required, presetVariables(cfg))
	for _, name := range credentials {
		const shortest = 8 // Anything shorter may stand in a command by chance.
		if value := os.Getenv(name); len(value) >= shortest && strings.Contains(strings.Join(args, " "), value) {
			return Job{}, hint.With(fmt.Errorf("the command holds the value of %s, which would be written to the unit", name),
				"leave it out: inside a run, $%s holds a placeholder that works in its place", name)
		}
	}
	job.Withheld = slices.Concat(credentials, slices.DeleteFunc(slices.Clone(cfg.Sandbox.Env), func(name string) bool { return os.Getenv(name) == "" }))
	job.carrySettings()
	return job, nil
}

// presetVariables names those of this shell that look as if a forge's or a registry's preset reads them.
func presetVariables(cfg *config.Config) (names []string) {
	prefixes := map[config.Preset][]string{
		config.PresetGitHub: {"GH", "GITHUB"}, config.PresetGitLab: {"GITLAB"},
		config.PresetNpm: {"NPM", "NODE"}, config.PresetPython: {"UV"}, config.PresetCargo: {"CARGO"},
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		prefix, _, _ := strings.Cut(name, "_")
		used := slices.ContainsFunc(cfg.Network.Presets, func(p config.Preset) bool { return slices.Contains(prefixes[p], prefix) })
		if used && (strings.HasSuffix(name, "_TOKEN") || strings.HasSuffix(name, "_PASSWORD")) {
			names = append(names, name)
		}
	}
	return names
}

func (j *Job) carrySettings() {
	for name := range strings.FieldsSeq(settings) {
		value := os.Getenv(name)
		isAddress := strings.HasSuffix(name, "_URL") || strings.HasSuffix(strings.ToUpper(name), "PROXY")
		switch {
		case isAddress && strings.ContainsAny(value, "@?"): // It may hold a password or a token.
			j.Withheld = append(j.Withheld, name)
		case value != "" && !slices.Contains(j.Withheld, name):
			j.Env = append(j.Env, name+"="+value)
		}
	}
	slices.Sort(j.Withheld)
	j.Withheld = slices.Compact(j.Withheld)
}
