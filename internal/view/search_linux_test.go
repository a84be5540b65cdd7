package view

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHidesUntrackedSecrets(t *testing.T) {
	m := newMachine(t)
	const secrets = `.env .env.local .ENV.Production api/prod.env .npmrc .netrc .pypirc id_rsa ops/deploy_ed25519 tls/server.key
		tls/both.pem store.p12 .aws/config .docker/config.json gcp/service-account-1.json terraform.tfstate nested/.env .envrc`
	m.sh(`file ` + strings.Join(strings.Fields(secrets), " ") + `
		file .env.example .env.local.sample id_rsa.pub main.go config.json hotkey tracked/.env nested/.npmrc .environment
		file node_modules/tls/test.key .venv/lib/python3/site-packages/certifi/cacert.pem .git/refs/heads/fix.key venv/.env/bin/python
		echo '-----BEGIN CERTIFICATE-----' | tee tls/ca.pem > tls/both.pem; echo '-----BEGIN PRIVATE KEY-----' >> tls/both.pem
		echo 'export API_TOKEN=1' > .envrc; echo 'use nix' > api/.envrc
		git add tracked; git init -q nested; git -C nested add .npmrc`)
	m.hides(secrets)
}

func TestHideAndShow(t *testing.T) {
	m := newMachine(t)
	m.sh(`file customers.db a/customers.db a/b/x.dump private/notes .env.test a/.env.test certs/a.key certs/prod.key; git add customers.db`)
	m.hides(".env.test a/.env.test certs/a.key certs/prod.key")
	m.toml = `hide = ["customers.db", "*.dump", "private/", "certs/prod.key", "absent"]
		show = [".env.test", "certs"]`
	m.hides("customers.db a/b/x.dump private a/.env.test certs/prod.key")
	m.toml = ""
	m.hides(".env.test a/.env.test certs/a.key certs/prod.key")
	m.toml = `hide = ["a[b"]`
	m.refuses("not a path or pattern")
}

// Each case leaves the workspace as a run, or the owner, might. A run sees a hidden
// file as empty, so its `git add` stages what `git add -N` does.
func TestHiddenFilesStayHidden(t *testing.T) {
	const replace = `; cp %[1]s new; mv new %[1]s`
	for name, c := range map[string]struct{ inRun, afterwards, want string }{
		"added to git":           {inRun: "git add -N app/.env", want: "app/.env app/data.db"},
		"folder renamed":         {inRun: "mv app b; git add -N b", want: "b/.env b/data.db"},
		"moved among packages":   {inRun: "mv app node_modules", want: "node_modules/.env node_modules/data.db"},
		"moved into .git":        {inRun: "mv app .git/x", want: ".git/x/.env .git/x/data.db"},
		"moved to a shown place": {inRun: "mv app fixtures", want: "fixtures/.env fixtures/data.db"},
		"renamed":                {inRun: "mv app/.env notes", want: "notes app/data.db"},
		"linked":                 {inRun: "ln app/.env notes", want: "notes app/.env app/data.db"},
		"in a new repository":    {inRun: "git init -q app; git -C app add -N .", want: "app/.env app/data.db"},
		"added, then edited":     {"git add -N app", fmt.Sprintf(":"+replace, "app/.env"), "app/.env app/data.db"},
		"moved, then edited": {
			`mv app "$(printf 'b\377')"; git add -N .`, fmt.Sprintf("cd b*"+replace, ".env"), "b\xff/.env b\xff/data.db",
		},
		"edited, then moved": {inRun: fmt.Sprintf(":"+replace, "app/.env") + "; mv app b; git add -N b", want: "b/.env b/data.db"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.toml = "hide = ['app/data.db']\nshow = ['fixtures']"
			m.sh("file app/.env app/data.db")
			v := m.hides("app/.env app/data.db")
			m.sh(c.inRun)
			if _, err := v.Settle(); err != nil {
				t.Fatal(err)
			}
			m.sh(c.afterwards)
			m.hides(c.want)
		})
	}
}

func TestMemoryIsWhatKeepsThemHidden(t *testing.T) {
	m := newMachine(t)
	m.toml = "hide = ['app/data.db']"
	m.sh("file app/.env app/data.db")
	m.build() // This run is killed, and never settles.
	m.sh("mv app b; git init -q b; git -C b add -N .")
	m.work, m.toml = filepath.Join(m.work, "b"), ""
	m.hides(".env data.db")

	if err := os.Remove(m.state.Join("view.json")); err != nil {
		t.Fatal(err)
	}
	m.hides("")
}

func TestCrowdedMemoryForgetsOnlyWhatIsGone(t *testing.T) {
	m := newMachine(t)
	m.sh("file app/.env old.env")
	m.hides("app/.env old.env")
	m.sh(fmt.Sprintf(`n=$(printf %%0200d 0); mkdir deep; mv app/.env deep/notes; rm old.env
		for i in $(seq 19); do mkdir up; mv deep up/$n; mv up deep; done; mkdir many; seq -f many/%%g.env %d | xargs touch`, crowded))
	m.build()
	m.sh("rm -r many; for i in $(seq 19); do mv deep/0* up; rmdir deep; mv up deep; done")
	m.hides("deep/notes")
	if memory, err := recall(m.state); err != nil || len(memory.Secrets) != 1 {
		t.Errorf("%d files are remembered, want 1: %v", len(memory.Secrets), err)
	}
}

func TestOwnerCanShowWhatHasMoved(t *testing.T) {
	m := newMachine(t)
	m.sh("file .env")
	m.hides(".env")
	m.sh("mv .env test.cfg")
	m.hides("test.cfg")
	m.toml = "show = ['test.cfg']"
	m.hides("")
}

func TestOwnerCanCommitWhatWasHidden(t *testing.T) {
	m := newMachine(t)
	m.sh("file .npmrc")
	m.hides(".npmrc")
	m.sh("git add .npmrc")
	m.hides("")
	m.sh("echo _authToken=1 >> .npmrc")
	m.hides(".npmrc")
}

func TestLostSecretIsRescued(t *testing.T) {
	m := newMachine(t)
	m.sh("file .env .env.moved")
	v := m.hides(".env .env.moved")
	m.sh("rm .env; mv .env.moved elsewhere")
	rescued, err := v.Settle()
	if err != nil || len(rescued) != 1 {
		t.Fatalf("got %v, %v", rescued, err)
	}
	m.sh("test $(cat " + rescued[0].Copy + ") = .env")
}

func TestOtherNamesOfASecret(t *testing.T) {
	m := newMachine(t)
	m.sh(`file .env settings/prod ../outside app/.env.example; ln .env copy; ln -s settings/prod .env.prod
		ln -s ../outside .env.outside; ln -s .env.example app/.env; ln -s . .env.all; ln -s .env.loop .env.loop`)
	m.hides(".env copy settings/prod")
}

func TestFolderTooDeepToSearchIsHidden(t *testing.T) {
	m := newMachine(t)
	m.sh(`n=$(printf %0200d 0); for i in $(seq 19); do mkdir $n; cd $n; done; file .env`)
	if v := m.build(); len(v.Hidden) != 1 || v.Hidden[0].Why != Unreadable {
		t.Errorf("hidden: %v", v.Hidden)
	}
}

func TestHidesLiveSockets(t *testing.T) {
	m := newMachine(t)
	m.sh("program ../tool/bin/tool; mkdir -p ../tool/lib/a/b ../data; mkfifo pipe ../data/pipe")
	m.toml = "read = ['~/data']"
	t.Setenv("PATH", m.home+"/tool/bin")
	for _, path := range []string{m.work + "/live", m.work + "/left", m.home + "/data/s", m.home + "/tool/lib/a/b/s"} {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		if filepath.Base(path) == "left" {
			listener.SetUnlinkOnClose(false)
			listener.Close()
		}
	}
	m.hides("live ../data/s ../data/pipe ../tool/lib/a/b/s")
}

func TestReadFoldersAreSearchedToo(t *testing.T) {
	m := newMachine(t)
	m.sh(`file ../data/deep/.env ../data/set.csv ../.pgpass; git init -q ../data/plain; git init -q ../data/cloned
		git -C ../data/cloned remote add origin https://owner:password@example.com/r`)
	m.toml = "read = ['~/data', '~/.pgpass']"
	if v := m.hides("../data/deep/.env ../data/cloned/.git/config"); len(v.GitDirs) != 1 || v.GitDirs[0] != m.work+"/.git" {
		t.Errorf("git folders: %q", v.GitDirs)
	}
}

func TestRefusesTooManySecrets(t *testing.T) {
	m := newMachine(t)
	m.sh(fmt.Sprintf("mkdir many; cd many; seq -f %%g.env 0 %d | xargs touch", maxHidden))
	m.refuses("the limit is")
	m.toml = "hide = ['many']"
	m.hides("many")
}

func BenchmarkBuild(b *testing.B) {
	for _, folders := range []int{2, 25_000} {
		b.Run(fmt.Sprint(20*folders, " files"), func(b *testing.B) {
			path := os.Getenv("PATH")
			m := newMachine(b)
			m.sh(fmt.Sprintf(`file .env; awk 'BEGIN { for (i = 0; i < %d; i++) print i %% 100 "/" i }' > list
				xargs mkdir -p < list; awk '{ for (i = 0; i < 20; i++) print $0 "/file" i ".go" }' list | xargs touch`, folders))
			b.Setenv("PATH", path)
			m.build()
			for b.Loop() {
				if _, err := m.build().Settle(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
