package view

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/paths"
	"porta/internal/sandbox"
)

// prefixParts are the folders beside "bin" that programs need. The rest of a
// tool's home is where it keeps credentials, caches and the owner's own work.
var prefixParts = []string{
	"sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "pyvenv.cfg",
	"codex-path", "codex-resources",
}

// showInstall shows what the programs in dir need. It reports false if dir holds
// too much else to be shown, so that they must be shown one by one.
func (t *tools) showInstall(dir string) bool {
	if tree := packageTree(dir); tree != "" {
		return t.show(tree, 0)
	}
	prefix := filepath.Dir(dir)
	switch {
	case dir == os.Getenv("PNPM_HOME") || filepath.Base(dir) == "pnpm":
		t.showParts(dir, "global", "nodejs", ".tools")
		return false
	case !holdsPrograms(dir):
		return !paths.Exists(dir, ".git") && !paths.Within(dir, t.workspace) && t.show(dir, whole)
	case prefix == filepath.Join(t.home, ".local"):
		t.showUserPackages(prefix)
	case paths.Exists(prefix, "shims") && paths.Exists(prefix, "versions"):
		t.showVersionManager(prefix)
	case paths.Exists(prefix, "shims") && paths.Exists(prefix, "installs"):
		t.showPluginManager(prefix)
	case paths.Exists(prefix, "conda-meta"):
		t.showConda(prefix)
	case paths.Exists(prefix, "Cellar"):
		t.showParts(prefix, append([]string{"Cellar", "opt"}, prefixParts...)...)
	case selfContained(prefix):
		t.show(prefix, 0)
	default:
		t.showParts(prefix, prefixParts...)
	}
	return t.show(dir, 0)
}

func holdsPrograms(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", "shims", "condabin"}, filepath.Base(dir))
}

// packageTree returns the tree of packages that dir lies in, any of which may
// need any other, or "".
func packageTree(dir string) string {
	if project, _, found := strings.Cut(dir+"/", "/node_modules/"); found {
		return project + "/node_modules"
	}
	return ""
}

// selfContained reports whether prefix is one release of a toolchain, and nothing else.
func selfContained(prefix string) bool {
	above := filepath.Dir(prefix)
	for _, name := range []string{filepath.Base(above), filepath.Base(filepath.Dir(above))} {
		// As laid out by nvm, pyenv, asdf, mise, sdkman and rustup.
		if slices.Contains([]string{"versions", "installs", "candidates", "toolchains"}, name) {
			return true
		}
	}
	return paths.Exists(prefix, "pkg", "tool") || paths.Exists(prefix, "lib", "jvm.cfg") || paths.Exists(prefix, "bin", "m2.conf")
}

// showVersionManager shows pyenv, or one of its family such as rbenv.
func (t *tools) showVersionManager(home string) {
	name := strings.TrimPrefix(filepath.Base(home), ".")
	t.show(home+"/versions", 1)
	t.showParts(home, "bin", "libexec", "plugins", "shims", "version", name+".d")
	// These hooks rewrite the shims after an install, and fail it if they cannot.
	for _, hook := range []string{"pip-rehash.bash", "gem-rehash.bash"} {
		t.settings = append(t.settings, sandbox.Hidden(filepath.Join(home, name+".d", "exec", hook)))
	}
	t.env[strings.ToUpper(name)+"_ROOT"] = home
}

// showPluginManager shows asdf or mise, with the owner's choice of versions.
func (t *tools) showPluginManager(home string) {
	t.show(home+"/installs", 2)
	t.showParts(home, "bin", "lib", "libexec", "plugins", "shims", "version.txt")
	if versions, ok := t.ownersFile(filepath.Join(t.home, ".tool-versions")); ok {
		t.settings = append(t.settings, sandbox.File(sandbox.Home+"/.tool-versions", versions))
	}
	if filepath.Base(home) != "mise" {
		t.env["ASDF_DATA_DIR"] = home
		return
	}
	t.env["MISE_DATA_DIR"] = home
	var config struct { // Its other tables hold variables and tokens.
		Tools map[string]any `toml:"tools"`
	}
	text, ok := t.ownersFile(filepath.Join(t.userDir("XDG_CONFIG_HOME", ".config"), "mise", "config.toml"))
	if ok && toml.Unmarshal(text, &config) == nil {
		text, _ = toml.Marshal(config) // What was read as TOML can be written as TOML.
		t.settings = append(t.settings, sandbox.File(sandbox.Home+"/.config/mise/config.toml", text))
	}
}

// showConda leaves out pkgs, conda-meta and .condarc, which record channels with their tokens.
func (t *tools) showConda(prefix string) {
	t.showParts(prefix, append([]string{"bin", "condabin", "ssl", "compiler_compat"}, prefixParts...)...)
	sysroots, _ := filepath.Glob(filepath.Join(prefix, "*-conda-linux-*"))
	for _, sysroot := range sysroots {
		t.show(sysroot, 0)
	}
}

// showUserPackages lets the scripts of `pip install --user` find their packages,
// while the run's own such installs still go to its private home.
func (t *tools) showUserPackages(prefix string) {
	pythons, _ := os.ReadDir(prefix + "/lib") // Most owners have none.
	for _, python := range pythons {
		packages := filepath.Join("lib", python.Name(), "site-packages")
		if path := filepath.Join(prefix, packages); t.show(path, 0) {
			t.settings = append(t.settings, sandbox.File(filepath.Join(sandbox.Home, ".local", packages, "porta-owner.pth"),
				fmt.Appendf(nil, "import site; site.addsitedir(%q)\n", path)))
		}
	}
}

// addCompanions shows what programs find through a variable, not through PATH.
func (t *tools) addCompanions() {
	if home := t.userDir("RUSTUP_HOME", ".rustup"); t.lookPath("rustup") != "" && t.show(home+"/toolchains", 0) {
		t.showParts(home, "settings.toml", "update-hashes")
		t.env["RUSTUP_HOME"] = home
	}
	// A venv in the workspace links to one of these, but its link can grant nothing.
	pythons := cmp.Or(os.Getenv("UV_PYTHON_INSTALL_DIR"), t.userDir("XDG_DATA_HOME", ".local/share")+"/uv/python")
	if t.lookPath("uv") != "" && t.show(pythons, 0) {
		t.env["UV_PYTHON_INSTALL_DIR"] = pythons
	}
	for _, name := range []string{"JAVA_HOME", "GOROOT", "MAVEN_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"} {
		if home := os.Getenv(name); filepath.IsAbs(home) {
			if way := t.trace(home + "/bin"); way.err == nil && !t.memory.planted(way) {
				t.addFolder(way.real)
				t.show(home+"/bin", 0)
			}
			if t.visible(t.trace(home + "/bin").real) {
				t.env[name] = home
			}
		}
	}
	if shell := os.Getenv("SHELL"); filepath.IsAbs(shell) && t.visible(t.trace(shell).real) {
		t.env["SHELL"] = shell
	}
}

// userDir returns the folder that a variable names, or else its usual place in the owner's home.
func (h *host) userDir(variable, usual string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(h.home, usual)
}

// ownersFile reads a file that no run can have chosen.
func (t *tools) ownersFile(path string) ([]byte, bool) {
	way := t.trace(path)
	if t.memory.planted(way) {
		return nil, false
	}
	data, err := os.ReadFile(way.real)
	return data, err == nil
}
