package mirror

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"porta/test/rig"
)

// Greeting is what the package "greet" holds, in every language.
const Greeting = "hello from the mirror"

// Files are the contents of a package, by path.
type Files map[string]string

// AddGo serves the module example.com/greet under /go, and returns the path of its archive.
func (m *Mirror) AddGo() string {
	const base, inside, goMod = "/go/example.com/greet/@v/", "example.com/greet@v1.0.0/", "module example.com/greet\n"
	m.Put(base+"list", []byte("v1.0.0\n"))
	m.Put(base+"v1.0.0.info", []byte(`{"Version":"v1.0.0"}`))
	m.Put(base+"v1.0.0.mod", []byte(goMod))
	m.Put(base+"v1.0.0.zip", m.zip(Files{inside + "go.mod": goMod, inside + "greet.go": "package greet\n\nconst Text = `" + Greeting + "`\n"}))
	return base + "v1.0.0.zip"
}

// AddPython serves greet at the index /python/simple, and returns the path of its wheel.
func (m *Mirror) AddPython() string {
	const path = "/python/packages/greet-1.0-py3-none-any.whl"
	wheel := m.zip(Files{
		"greet.py":                     "text = '" + Greeting + "'\n",
		"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
		"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greet-1.0.dist-info/RECORD":   "greet.py,,\ngreet-1.0.dist-info/METADATA,,\ngreet-1.0.dist-info/WHEEL,,\ngreet-1.0.dist-info/RECORD,,\n",
	})
	m.Put(path, wheel)
	m.Put("/python/simple/greet/", fmt.Appendf(nil, `<!DOCTYPE html><a href="%s#sha256=%x">%s</a>`, path, sha256.Sum256(wheel), filepath.Base(path)))
	return path
}

// AddCargo serves greet at the sparse index /cargo/index, and returns the path of its crate.
func (m *Mirror) AddCargo() string {
	const path = "/cargo/crates/greet/1.0.0/download"
	crate := m.tarball("greet-1.0.0/", Files{
		"Cargo.toml": "[package]\nname = 'greet'\nversion = '1.0.0'\nedition = '2021'\n",
		"src/lib.rs": `pub const TEXT: &str = "` + Greeting + `";`,
	})
	m.Put(path, crate)
	m.Put("/cargo/index/config.json", fmt.Appendf(nil, `{"dl":"%s/cargo/crates","auth-required":true}`, m.URL))
	m.Put("/cargo/index/gr/ee/greet", fmt.Appendf(nil, `{"name":"greet","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(crate)))
	return path
}

// AddMaven serves the parent POM example:greet:1 under /maven, and returns its path.
// Its children are named with the greeting, which Maven prints with no plugin.
func (m *Mirror) AddMaven() string {
	const path = "/maven/example/greet/1/greet-1.pom"
	pom := []byte(`<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>greet</artifactId>
		<version>1</version><packaging>pom</packaging><properties><greeting>` + Greeting + `</greeting></properties></project>`)
	m.Put(path, pom)
	m.Put(path+".sha1", fmt.Appendf(nil, "%x", sha1.Sum(pom)))
	return path
}

// AddNpm serves a package under /npm, and returns the path of its tarball.
func (m *Mirror) AddNpm(files Files) string {
	var manifest map[string]any
	m.must(json.Unmarshal([]byte(files["package.json"]), &manifest))
	name, version := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"])
	path, tarball := fmt.Sprintf("/npm/%s/-/%s-%s.tgz", name, filepath.Base(name), version), m.tarball("package/", files)
	sum := sha512.Sum512(tarball)
	manifest["dist"] = map[string]string{"tarball": m.URL + path, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	record, err := json.Marshal(map[string]any{
		"name": name, "dist-tags": map[string]string{"latest": version}, "versions": map[string]any{version: manifest},
	})
	m.must(err)
	m.Put(path, tarball)
	m.Put("/npm/"+name, record)
	return path
}

// AddInstalled serves a package that is pinned in test/tools, and all that it needs on this machine.
func (m *Mirror) AddInstalled(name string) {
	dir, files := filepath.Join(rig.Repository(), "test", "tools", "node_modules", name), Files{}
	if _, err := os.Stat(dir); err != nil {
		rig.Missing(m.tb, name+" is not installed: scripts/install-test-tools installs it")
	}
	m.must(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	}))
	m.AddNpm(files)

	var manifest struct{ Dependencies, OptionalDependencies map[string]string }
	m.must(json.Unmarshal([]byte(files["package.json"]), &manifest))
	for _, needs := range []map[string]string{manifest.Dependencies, manifest.OptionalDependencies} {
		for need := range needs {
			if _, err := os.Stat(filepath.Join(rig.Repository(), "test", "tools", "node_modules", need)); err == nil {
				m.AddInstalled(need)
			}
		}
	}
}

func (m *Mirror) zip(files Files) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.Create(name)
		m.must(err)
		fmt.Fprint(w, files[name])
	}
	m.must(archive.Close())
	return out.Bytes()
}

func (m *Mirror) tarball(folder string, files Files) []byte {
	var out bytes.Buffer
	zipped, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	m.must(err)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		m.must(archive.WriteHeader(&tar.Header{Name: folder + name, Mode: 0o644, Size: int64(len(files[name]))}))
		fmt.Fprint(archive, files[name])
	}
	m.must(archive.Close())
	m.must(zipped.Close())
	return out.Bytes()
}

func (m *Mirror) must(err error) {
	m.tb.Helper()
	if err != nil {
		m.tb.Fatal(err)
	}
}

// Npmrc returns the owner's .npmrc for this mirror.
func (m *Mirror) Npmrc() string {
	_, place, _ := strings.Cut(m.URL, ":")
	return fmt.Sprintf("registry=%s/npm/\n%s/npm/:_authToken=%s\n", m.URL, place, Token)
}
