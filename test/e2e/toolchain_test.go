package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/mirror"
	"porta/test/model"
	"porta/test/rig"
)

// A packageManager is set up as its owner would for a private mirror. Its script
// fetches the package greet, from nothing but caches if it can, and prints the greeting.
type packageManager struct {
	name   string
	setUp  func(w *rig.World, m *mirror.Mirror) (download string)
	script string
}

func packageManagers() []packageManager {
	npm := func(w *rig.World, m *mirror.Mirror) string {
		w.Use("npm")
		w.Write(w.Home+"/.npmrc", m.Npmrc())
		w.Write("package.json", `{"dependencies": {"greet": "1"}}`)
		return m.AddNpm(mirror.Files{"package.json": `{"name":"greet","version":"1.0.0"}`, "index.js": "console.log('" + mirror.Greeting + "')"})
	}
	return []packageManager{
		{"go", func(w *rig.World, m *mirror.Mirror) string {
			w.Use("go")
			address, _ := url.Parse(m.URL)
			w.Write(w.Home+"/.config/go/env", "GOPROXY="+m.URL+"/go\nGONOSUMDB=example.com\n")
			w.Write(w.Home+"/.netrc", "machine "+address.Host+" login owner password "+mirror.Token+"\n")
			w.Write("go.mod", "module app\n\ngo 1.21\n\nrequire example.com/greet v1.0.0\n")
			return m.AddGo()
		}, "go mod download example.com/greet && go doc example.com/greet.Text"},
		{"npm", npm, "rm -rf node_modules && npm install && node node_modules/greet"},
		{"pnpm", func(w *rig.World, m *mirror.Mirror) string {
			w.Use("pnpm", pinnedPnpm())
			return npm(w, m)
		}, "rm -rf node_modules && pnpm install && test ! -e .pnpm-store && node node_modules/greet"},
		{"pip", func(w *rig.World, m *mirror.Mirror) string {
			w.Use("pip3")
			w.Write(w.Home+"/.config/pip/pip.conf", "[global]\nindex-url = "+strings.Replace(m.URL, "//", "//owner:"+mirror.Token+"@", 1)+"/python/simple\n")
			w.Write("requirements.txt", "greet\n")
			return m.AddPython()
		}, "pip3 install -r requirements.txt --no-compile --target /tmp/lib && cd /tmp/lib && python3 -c 'import greet; print(greet.text)'"},
		{"uv", func(w *rig.World, m *mirror.Mirror) string {
			w.Use("uv", rig.Repository()+"/.cache/tools/bin/uv")
			w.Write(w.Home+"/.config/uv/uv.toml", "[[index]]\nname = 'ours'\nurl = '"+m.URL+"/python/simple'\ndefault = true\n")
			w.Env = append(w.Env, "UV_INDEX_OURS_USERNAME=owner", "UV_INDEX_OURS_PASSWORD="+mirror.Token)
			w.Write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\ndependencies = ['greet']\n")
			return m.AddPython()
		}, "rm -rf .venv && uv run python -c 'import greet; print(greet.text)'"},
		{"cargo", func(w *rig.World, m *mirror.Mirror) string {
			w.Use("cargo")
			w.Write(w.Home+"/.cargo/config.toml", "source.crates-io.replace-with = 'ours'\nregistries.ours.index = 'sparse+"+m.URL+"/cargo/index/'\n")
			w.Write(w.Home+"/.cargo/credentials.toml", "[registries.ours]\ntoken = '"+mirror.Token+"'\n")
			w.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\ngreet = '1'\n")
			w.Write("src/main.rs", `fn main() { println!("{}", greet::TEXT) }`)
			return m.AddCargo()
		}, "CARGO_NET_RETRY=0 cargo run"},
		{"mvn", func(w *rig.World, m *mirror.Mirror) string {
			w.Use("mvn")
			w.Write(w.Home+"/.m2/settings.xml", `<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>`+m.URL+`/maven</url></mirror></mirrors>
				<servers><server><id>ours</id><username>owner</username><password>`+mirror.Token+`</password></server></servers></settings>`)
			w.Write("pom.xml", `<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><name>${greeting}</name>
				<parent><groupId>example</groupId><artifactId>greet</artifactId><version>1</version></parent></project>`)
			return m.AddMaven()
		}, "mvn --batch-mode validate"},
	}
}

func TestPackagesComeFromTheOwnersMirror(t *testing.T) {
	for _, tool := range packageManagers() {
		for where, start := range map[string]func(testing.TB) *mirror.Mirror{"on loopback": mirror.OnLoopback, "over TLS": mirror.OverTLS} {
			t.Run(tool.name+" "+where, func(t *testing.T) {
				t.Parallel()
				w, m := rig.New(t), start(t)
				w.Env = append(w.Env, m.Env...)
				download := tool.setUp(w, m)
				w.Porta("init").OK()
				w.Porta("trust", "--yes").OK()

				w.Run(tool.script).OK().Says(mirror.Greeting)
				w.Run("env; grep -rs " + mirror.Token + " ~ /run/porta /etc/pip.conf /etc/uv " + w.Home).Omits(mirror.Token)
				if where == "on loopback" {
					return
				}
				downloads := m.Served(download)
				w.Run(tool.script).OK().Says(mirror.Greeting)
				if again := m.Served(download); downloads == 0 || again != downloads {
					t.Errorf("%s was downloaded %d times, and then %d more", download, downloads, again-downloads)
				}
			})
		}
	}
}

func TestMirrorNeedsItsPresetAndGivesNoMore(t *testing.T) {
	t.Parallel()
	w, m := rig.New(t), mirror.OnLoopback(t)
	w.Write(w.Home+"/.npmrc", m.Npmrc())
	m.Put("/npm/greet", []byte("a package"))
	m.Put("/admin", []byte("the rest of the host"))
	fetch := func(path string) rig.Result { return w.Run("curl -fsS --path-as-is " + m.URL + path) }

	fetch("/npm/greet").Fails()
	w.Trust(`network.presets = ["npm"]`)
	fetch("/npm/greet").OK().Says("a package")
	fetch("/admin").Fails()
	fetch("/npm/../admin").Fails()
	w.Shell("curl -fsS -u owner:" + mirror.Token + " " + m.URL + "/admin").OK().Says("the rest of the host")
}

func TestProjectCannotChooseAMirror(t *testing.T) {
	t.Parallel()
	w, m := rig.New(t), mirror.OnLoopback(t)
	m.Put("/npm/greet", []byte("a package"))
	fetch := "curl -fsS " + m.URL + "/npm/greet"
	w.Trust(`network.presets = ["npm"]`)
	w.Write(".npmrc", m.Npmrc())
	w.Run(fetch).Fails()
	w.Must(os.Symlink(w.Path(".npmrc"), w.Home+"/.npmrc"))
	w.Run(fetch).Fails()
	w.Porta("log").Says("the npm preset is off")

	w.Must(os.Rename(w.Path(".npmrc"), w.Home+"/.npmrc"))
	w.Run(fetch).OK()
}

func TestPublishWaitsAtTheDoor(t *testing.T) {
	for _, tool := range []string{"npm", "pnpm"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			w, m := rig.New(t), mirror.OverTLS(t)
			w.Use("npm")
			w.Use(tool, pinnedPnpm())
			w.Env = append(w.Env, m.Env...)
			w.Write(w.Home+"/.npmrc", m.Npmrc())
			w.Write("package.json", `{"name": "@acme/pad", "version": "1.2.3"}`)
			w.Write("lib/pad.js", "exports.pad = 'as shown'\n")
			w.Trust(`network.presets = ["npm"]`)

			queued := w.Run(tool + " publish").Fails()
			request := w.Waiting()
			queued.Says("queued", request.ID)
			w.Porta("show", request.ID).OK().Says("@acme/pad", "1.2.3", "lib/pad.js", "exports.pad = 'as shown'").Omits(mirror.Token)
			if len(m.Published()) != 0 {
				t.Fatal("published before approval")
			}
			w.Approve(request.ID).OK()
			if published := m.Published(); len(published) != 1 || !strings.Contains(string(published[0]), "pad-1.2.3.tgz") {
				t.Errorf("the registry got %q", published)
			}
		})
	}
}

func TestGlobalInstallLastsInThePrivateHome(t *testing.T) {
	t.Parallel()
	w, m := rig.New(t), mirror.OnLoopback(t)
	w.Use("npm")
	w.Write(w.Home+"/.npmrc", m.Npmrc())
	m.AddNpm(mirror.Files{"package.json": `{"name":"greet","version":"1.0.0","bin":{"greet":"run"}}`, "run": "#!/bin/sh\necho " + mirror.Greeting})
	w.Trust(`network.presets = ["npm"]`)

	w.Run("npm install -g greet").OK()
	w.Porta("run", "--", "greet").OK().Says(mirror.Greeting)
	w.In("../other").Porta("run", "--", "greet").Exits(127)
}

func pinnedPnpm() string { return filepath.Join(rig.Repository(), "test/tools/node_modules/.bin/pnpm") }

func TestFreshViteProjectInstallsAndBuilds(t *testing.T) {
	t.Parallel()
	w, m := rig.New(t).In("le café d'à côté"), mirror.OnLoopback(t)
	w.Use("npm")
	m.AddInstalled("vite")
	w.Write(w.Home+"/.npmrc", m.Npmrc())
	w.Write("package.json", `{"type": "module", "scripts": {"build": "vite build"}}`)
	w.Write("index.html", `<script type="module" src="/main.js"></script>`)
	w.Write("main.js", `document.title = "built" + " inside"`)
	w.Porta("init").OK()
	w.Porta("trust", "--yes").OK()

	w.Run("npm install --save-dev vite && npm run build").OK()
	w.Shell("cat dist/assets/*.js").OK().Says("built inside")
}

func TestThrowawayPostgreSQL(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Use("initdb", "/usr/lib/postgresql/*/bin/initdb")
	// The first server is killed with its run, and leaves its socket in the workspace.
	const start = `pg_ctl -D db -o "-k $PWD -F" -l /tmp/log -w start`
	w.Run(`initdb -N -D db && ` + start + ` && psql -h "$PWD" postgres -c "create table kept as select 6 * 7"`).OK()
	w.Run(`rm db/postmaster.pid .s.PGSQL.*.lock && ` + start + ` && psql -h localhost postgres -Atc "table kept"`).OK().Says("\n42\n")
}

func TestHeadlessChromium(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Use("chromium")
	w.Use("node")
	internet := model.NewInternet(t)
	internet.Hosts.HandleFunc("cdn.example/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "document.write(6 * 7, ' rendered')") })
	w.Env = append(w.Env, internet.Env...)
	w.Trust(`network.read = ["cdn.example"]`)
	w.Write("serve.js", `require("http").createServer((_, reply) => reply.end("<body><script src=https://cdn.example/page.js></script>"))
		.listen(5173, () => require("child_process").spawn("chromium", process.argv.slice(2), {stdio: "inherit"}).on("exit", process.exit))`)
	w.Run("node serve.js --headless --disable-gpu --disable-background-networking --dump-dom http://localhost:5173").OK().Says("42 rendered")
}

func TestPortaBuildsAndPassesItsUnitTestsInside(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles and tests all of porta")
	}
	t.Parallel()
	w := rig.New(t)
	w.Use("go")
	out, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE").Output()
	w.Must(err)
	modules, cache, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	w.Shell(fmt.Sprintf("tar -C '%s' -c --exclude node_modules --exclude .git --exclude .cache . | tar -x", rig.Repository())).OK()
	w.Repo().Trust(fmt.Sprintf(`[sandbox]
		read = [%q, %q]
		set = { GOMODCACHE = %[1]q, GOCACHE = "/tmp/cache", CGO_ENABLED = "0" }`, modules, cache))

	// Links to the machine's build cache spare compiling every dependency again.
	w.Run(fmt.Sprintf("cp -rs '%s' /tmp/cache && go build -o porta ./cmd/porta && go test -vet=off -short ./internal/...", cache)).
		OK().Says("ok  \tporta/internal/policy")
}
