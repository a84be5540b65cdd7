package view

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/internal/paths"
	"porta/internal/sandbox"
)

// tools is what a run is shown so that the programs on the owner's PATH work.
type tools struct {
	*host
	memory *memory
	given  []string // the workspace, and the folders of porta.toml

	folders  []string          // the owner's PATH, resolved as far as it exists
	ignored  []string          // its entries that a run of another workspace could write
	shown    []string          // read-only, at their own paths
	roots    []root            // where to look for secrets in those
	links    map[string]string // symlinks on the way to them
	settings []sandbox.Mount
	env      map[string]string
	seen     map[string]bool
}

func findTools(h *host, memory *memory, given []string, command string) *tools {
	t := &tools{
		host: h, memory: memory, given: given,
		links: map[string]string{}, env: map[string]string{}, seen: map[string]bool{},
		roots: []root{{"/usr/etc", 0}, {"/usr/local/etc", 0}}, // A global npmrc is kept there.
	}
	var path []string
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		if t.addEntry(entry) {
			path = append(path, entry)
		}
	}
	t.addFolder(filepath.Dir(sandbox.Porta))
	t.addProgram(t.lookPath(command))
	t.addCompanions()

	// What a run installs in its home comes last, so it cannot stand in for the next run's command.
	path = append(path, filepath.SplitList(sandbox.DefaultPath)...)
	path = append(path, sandbox.Home+"/.local/bin", sandbox.Home+"/go/bin", sandbox.Home+"/.cargo/bin")
	var unique []string
	for _, entry := range path {
		if !slices.Contains(unique, entry) {
			unique = append(unique, entry)
		}
	}
	t.env["PATH"] = strings.Join(unique, ":")
	return t
}

// addEntry shows an entry of PATH, and reports whether it is of use inside.
func (t *tools) addEntry(entry string) bool {
	if !filepath.IsAbs(entry) {
		return entry != "" // It means another folder from moment to moment, and so grants none.
	}
	if onWindowsDrive(entry) {
		return false
	}
	way := t.trace(entry)
	if !slices.Contains(t.folders, way.real) {
		t.folders = append(t.folders, way.real)
	}
	if t.memory.planted(way) {
		if !t.visible(way.real) && !t.visible(entry) {
			t.ignored = append(t.ignored, entry)
			return false
		}
		if t.memory.plantedLink(way.links) == "" {
			maps.Copy(t.links, way.links)
		}
		return true
	}
	if way.err != nil || reserved(way.real) {
		return false
	}
	maps.Copy(t.links, way.links)
	t.addFolder(way.real)
	return true
}

// onWindowsDrive knows the entries that WSL adds, whose programs cannot run inside.
func onWindowsDrive(entry string) bool {
	matched, _ := filepath.Match("/mnt/[a-z]/", entry[:min(len(entry), len("/mnt/c/"))])
	return matched && os.Getenv("WSL_DISTRO_NAME") != ""
}

// addFolder shows a folder of programs, and the installs that its symlinks lead into.
func (t *tools) addFolder(dir string) {
	// The distribution's own folders are long, and lead nowhere else.
	if t.seen[dir] || inSystem(dir) && !paths.Within("/usr/local", dir) || t.memory.wasWritable(dir) {
		return
	}
	t.seen[dir] = true
	shown := inSystem(dir) || t.showInstall(dir)
	// Maven's own settings may hold passwords, and it will not start on an empty file.
	if settings := filepath.Dir(dir) + "/conf/settings.xml"; paths.Exists(dir, "m2.conf") && paths.Exists(settings) {
		t.settings = append(t.settings, sandbox.File(settings, []byte("<settings/>\n")))
	}
	_ = list(dir, func(name string, kind fs.FileMode, _ uint64) { // A folder that cannot be listed has no programs.
		if kind == fs.ModeSymlink || !shown && kind.IsRegular() {
			t.addProgram(dir + "/" + name)
		}
	})
}

// addProgram shows an executable file and the install that it belongs to.
func (t *tools) addProgram(path string) {
	way := t.trace(path)
	if way.err != nil || t.memory.planted(way) || !t.visible(way.real) && !executable(way.real) {
		return
	}
	maps.Copy(t.links, way.links)
	for at := range way.links {
		if holdsPrograms(filepath.Dir(at)) {
			t.addFolder(filepath.Dir(at))
		}
	}
	switch dir := filepath.Dir(way.real); {
	case t.visible(way.real):
	case holdsPrograms(dir) || packageTree(dir) != "":
		t.addFolder(dir)
	case filepath.Base(dir) == "libexec":
		t.show(way.real, 0)
		t.showParts(filepath.Dir(dir), prefixParts...)
	default:
		t.show(way.real, 0)
		t.showParts(dir, "lib", "libexec")
	}
}

// lookPath returns the absolute path of the program that command names, or "".
func (t *tools) lookPath(command string) string {
	if strings.Contains(command, "/") {
		path, _ := filepath.Abs(command)
		return path
	}
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		if path := entry + "/" + command; filepath.IsAbs(entry) && executable(path) {
			return path
		}
	}
	return ""
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// show makes path visible, read-only, and reports whether it is. If it is a
// folder, it is searched for secrets down to depth.
func (t *tools) show(path string, depth int) bool {
	way := t.trace(path)
	if way.err != nil || t.memory.planted(way) || t.personal(way.real) {
		return false
	}
	maps.Copy(t.links, way.links)
	if !t.visible(way.real) {
		t.shown = append(t.shown, way.real)
		if file, err := identify(way.real); err == nil && file.kind.IsDir() {
			t.roots = append(t.roots, root{way.real, depth})
		}
	}
	return true
}

// showParts shows those of the named things that an install at dir has.
func (t *tools) showParts(dir string, names ...string) {
	if t.personal(dir) {
		return
	}
	for _, name := range names {
		t.show(filepath.Join(dir, name), 0)
	}
}

// personal reports whether path holds more than any toolchain needs.
func (t *tools) personal(path string) bool {
	if t.holdsHome(path) || t.flaw(path, false) != "" || path == sandbox.Tmp || path == "/var/tmp" {
		return true
	}
	inHome := strings.TrimPrefix(path, t.home+"/")
	if holdsSettings(inHome) || slices.Contains([]string{".local/state", ".cache", ".gradle", ".docker", "Desktop", "Documents", "Downloads"}, inHome) {
		return true
	}
	return zoneOf(path) == vault
}

func (t *tools) visible(path string) bool {
	return inSystem(path) || beneath(t.given, path) || beneath(t.shown, path)
}

// mounted returns what is shown, less what lies in something else that is.
func (t *tools) mounted() []string {
	return slices.DeleteFunc(slices.Clone(t.shown), func(path string) bool { return beneath(t.shown, filepath.Dir(path)) })
}
