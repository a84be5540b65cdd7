package toolchain

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/internal/config"
	"porta/internal/state"
)

// load returns the setup of a preset for an owner with only these files, under ~, and variables.
func load(t *testing.T, preset string, owners map[string]string) (*Setup, error) {
	t.Helper()
	home := t.TempDir()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	for name, text := range owners {
		path, isFile := strings.CutPrefix(name, "~")
		if !isFile {
			t.Setenv(name, strings.ReplaceAll(text, "~", home))
			continue
		}
		// As an editor on Windows would save it.
		text = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		if os.MkdirAll(filepath.Dir(home+path), 0o700) != nil || os.WriteFile(home+path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	c, err := config.Parse(fmt.Appendf(nil, "network.presets = [%q]", preset), config.Place{Root: home + "/work", Base: home + "/work", Home: home})
	if err != nil {
		t.Fatal(err)
	}
	return Load(state.Dir(t.TempDir()), c)
}

func TestReadsTheOwnersMirrors(t *testing.T) {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, c := range map[string]struct {
		preset string
		owners map[string]string
		apis   []string // each with a credential: URL, user or header, secret
		inside string
	}{
		"go, netrc": {
			"go",
			map[string]string{
				"~/.config/go/env": "GOPROXY=https://m.example/go|direct\nGOPRIVATE=corp.example\n",
				"~/.netrc":         "# mirror\nmachine m.example\n  login owner password SECRET\ndefault login x password SECRET2",
			},
			[]string{"https://m.example/go owner SECRET"},
			"GOPROXY=https://m.example/go|direct",
		},
		"go, netrc with a remark, a quoted password and a macro": {
			"go",
			map[string]string{
				"GOPROXY": "https://a.example,https://b.example,https://c.example",
				"~/.netrc": "machine a.example login a password SECRET # the mirror\nmachine other.example # not ours\nlogin other password SECRET4\n" +
					`machine b.example login b password "SECRET \"2\""` + "\nmacdef init\nput password file\n\nmachine c.example login c password #SECRET3",
			},
			[]string{"https://a.example a SECRET", `https://b.example b SECRET "2"`, "https://c.example c #SECRET3"},
			"GOPROXY=https://a.example",
		},
		"go, variable": {
			"go",
			map[string]string{"GOPROXY": "https://owner:SECRET@m.example,off"},
			[]string{"https://m.example owner SECRET"},
			"GOPROXY=https://m.example,off",
		},
		"npm": {
			"pnpm",
			map[string]string{
				"NPM_TOKEN": "SECRET",
				"~/.npmrc": "registry=https://m.example/npm/all\n//m.example/:_authToken=${NPM_TOKEN} ; mine\n" +
					"@a:registry=http://10.0.0.1:81/\n//10.0.0.1:81/:_auth=\"" + encoded("owner:SECRET2") + "\"\n" +
					"//forge.example/p/:username=owner\n//forge.example/p/:_password=" + encoded("SECRET3") + "\nscript-shell=SECRET4\n",
			},
			[]string{"https://m.example/npm/all  SECRET", "http://10.0.0.1:81 owner SECRET2", "https://forge.example/p owner SECRET3"},
			"@a:registry=http://10.0.0.1:81/",
		},
		"npm, a token for a user": {
			"npm",
			map[string]string{"~/.npmrc": "registry=https://SECRET:x-oauth-basic@m.example/\n//10.0.0.1:81/:_auth=" + encoded("SECRET2:") + "\n"},
			[]string{"https://m.example Authorization Basic " + encoded("SECRET:x-oauth-basic"), "https://10.0.0.1:81 Authorization Basic " + encoded("SECRET2:")},
			"registry=https://m.example/",
		},
		"npm, beneath npm run": {
			"npm",
			map[string]string{
				"npm_execpath": "/usr/bin/npm", "npm_config_registry": "https://chosen.example", "~/.npmrc": "//registry.npmjs.org/:_authToken=SECRET",
			},
			[]string{"https://registry.npmjs.org  SECRET"},
			"registry=https://registry.npmjs.org/",
		},
		"pip": {
			"pip",
			map[string]string{
				"~/.config/pip/pip.conf": "[global]\nindex-url = https://owner:SECRET@m.example/py/simple/\n" +
					"extra_index_url =\n  https://a.example/simple\n  https://owner:SECRET2@b.example/+simple\n",
			},
			[]string{"https://m.example/py owner SECRET", "https://b.example owner SECRET2"},
			"url = 'https://m.example/py/simple/'",
		},
		"pip, lines that end in CR": {
			"pip",
			map[string]string{"~/.config/pip/pip.conf": "[global]\rindex-url = https://m.example/simple\r"},
			nil,
			"index-url = https://m.example/simple",
		},
		"uv": {
			"uv",
			map[string]string{
				"~/.config/uv/uv.toml":      "[[index]]\nname = 'our-own'\nurl = 'https://m.example/simple'\ndefault = true\n",
				"UV_INDEX_OUR_OWN_USERNAME": "owner", "UV_INDEX_OUR_OWN_PASSWORD": "SECRET",
			},
			[]string{"https://m.example owner SECRET"},
			"index-url = https://m.example/simple",
		},
		"cargo": {
			"cargo",
			map[string]string{
				"~/.cargo/config.toml":      "[source.crates-io]\nreplace-with = 'ours'\n[registries.ours]\nindex = 'sparse+https://m.example/c/index/'\n[env]\nA = 'SECRET3'",
				"~/.cargo/credentials.toml": "[registry]\ntoken = 'SECRET2'\n[registries.ours]\ntoken = 'Bearer SECRET'",
			},
			[]string{"https://m.example/c Authorization Bearer SECRET"},
			"replace-with = 'ours'",
		},
		"maven": {
			"maven",
			map[string]string{"PASSWORD": "SECRET", "~/.m2/settings.xml": `<?xml version="1.0" encoding="ISO-8859-1"?>
				<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><servers>
				<server><id>m</id><username>owner</username><password>${env.PASSWORD}</password></server>
				<server><id>p</id><configuration><httpHeaders><property><name>Private-Token</name><value>SECRET2</value></property></httpHeaders></configuration></server>
				</servers><mirrors><mirror><id>m</id><url>https://m.example/maven</url><mirrorOf>central</mirrorOf></mirror></mirrors>
				<profiles><profile><id>x</id><properties><key>SECRET3</key></properties>
				<repositories><repository><id>p</id><url>https://p.example/r</url></repository></repositories></profile></profiles></settings>`},
			[]string{"https://m.example/maven owner SECRET", "https://p.example/r Private-Token SECRET2"},
			"<mirrorOf>central</mirrorOf>",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := load(t, c.preset, c.owners)
			if err != nil {
				t.Fatal(err)
			}
			var apis []string
			for _, api := range s.APIs {
				if api.Credential != nil {
					secret, _ := api.Credential.Secret(t.Context())
					apis = append(apis, fmt.Sprintf("%s %s %s", api.URL, api.User+api.Header, secret))
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(apis)), slices.Sorted(slices.Values(c.apis))) {
				t.Errorf("APIs: %q\nwant: %q", apis, c.apis)
			}
			var inside strings.Builder
			for name, value := range s.Layer.Env {
				fmt.Fprintf(&inside, "%s=%s\n", name, value)
			}
			for _, mount := range s.Layer.Mounts {
				inside.Write(mount.Data)
			}
			if text := inside.String(); !strings.Contains(text, c.inside) || strings.Contains(text, "SECRET") {
				t.Errorf("a run is given:\n%s", text)
			}
		})
	}
}

func TestSettingsThatARunCouldWriteTurnThePresetOff(t *testing.T) {
	for path, off := range map[string]bool{"~/work/.npmrc": true, "~/elsewhere/.npmrc": false} {
		s, err := load(t, "npm", map[string]string{"NPM_CONFIG_USERCONFIG": path, path: "registry=https://chosen.example"})
		if err != nil || (len(s.Off) == 1) != off || (len(s.APIs) == 0) != off {
			t.Errorf("%s: got %+v, %v", path, s, err)
		}
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for preset, owners := range map[string]map[string]string{
		"go":    {"GOPROXY": "https://owner:SECRET/x@m.example"},
		"npm":   {"~/.npmrc": strings.Join(strings.Split("registry=https://SECRET@m.example", ""), "\x00")}, // UTF-16
		"cargo": {"~/.cargo/credentials.toml": "token = SECRET"},
		"maven": {"~/.m2/settings.xml": "<settings><SECRET></settings>"},
	} {
		if _, err := load(t, preset, owners); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", preset, err)
		}
	}
}
