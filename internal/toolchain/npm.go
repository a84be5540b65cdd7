package toolchain

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/route"
	"porta/internal/sandbox"
)

const (
	npmRegistry = "https://registry.npmjs.org/"
	npmrcInside = "/run/porta/npmrc"
	pnpmStore   = sandbox.Home + "/.local/share/pnpm/store"
)

// npmrc is npm's settings. Those of one registry have keys like "//host/path/:_authToken".
type npmrc map[string]string

func (s *Setup) addNpm(o owner) error {
	rc, err := o.npmrc()
	if err != nil {
		return err
	}
	var inside bytes.Buffer
	registries := map[string]*mirror{} // by the start of their keys
	for _, key := range slices.Sorted(maps.Keys(rc)) {
		if key != "registry" && (!strings.HasPrefix(key, "@") || !strings.HasSuffix(key, ":registry")) {
			continue
		}
		m, err := parseMirror(strings.TrimSuffix(rc[key], "/")+"/", nil)
		if err != nil {
			return err
		}
		if m != nil {
			registries[npmPlace(m)] = m
			fmt.Fprintf(&inside, "%s=%s\n", key, m)
		}
		if m != nil && key == "registry" {
			s.Layer.Env["COREPACK_NPM_REGISTRY"] = strings.TrimSuffix(m.String(), "/")
		}
	}
	// A project may name a registry for which only the token is the owner's.
	named := slices.Collect(maps.Keys(registries))
	for key := range rc {
		place := strings.TrimSuffix(key[:max(0, strings.LastIndex(key, ":"))], "/") + "/"
		covered := slices.ContainsFunc(named, func(registry string) bool { return strings.HasPrefix(registry, place) })
		if strings.HasPrefix(key, "//") && !covered && rc.login(place).secret != "" {
			if registries[place], err = parseMirror("https:"+place, nil); err != nil {
				return err
			}
		}
	}

	for _, place := range slices.Sorted(maps.Keys(registries)) {
		m := registries[place]
		m.login = cmp.Or(m.login, rc.login(place))
		api := npmAPI(m)
		s.add(api)
		// npm will not publish unless it believes itself logged in.
		switch {
		case api.Credential == nil:
		case m.user == "":
			fmt.Fprintf(&inside, "%s:_authToken=%s\n", place, api.Credential.Placeholder())
		default:
			fmt.Fprintf(&inside, "%[1]s:username=%[2]s\n%[1]s:_password=%[3]q\n", place, m.user,
				base64.StdEncoding.EncodeToString([]byte(api.Credential.Placeholder())))
		}
	}
	// `npm install -g` goes to the private home, whose .local/bin is on PATH.
	fmt.Fprintf(&inside, "prefix=%s/.local\nupdate-notifier=false\n", sandbox.Home)
	s.file(npmrcInside, inside.Bytes())
	s.Layer.Env["npm_config_globalconfig"] = npmrcInside
	// Unable to link from the home to the workspace, pnpm would put its store in the workspace.
	s.file(sandbox.Home+"/.config/pnpm/rc", []byte("store-dir="+pnpmStore+"\n"))
	s.Layer.Env["pnpm_config_store_dir"] = pnpmStore
	return nil
}

func npmAPI(m *mirror) egress.API {
	api := m.api(config.PresetNpm)
	api.Private = m.String() != npmRegistry
	api.Allow = append(api.Allow, route.MustRules("POST /-/npm/v1/security/**")...) // `npm audit`
	api.Ask = route.MustRules("PUT /**", "DELETE /**")
	api.Describe = func(r *egress.Request) (egress.Description, error) { return describeNpm(m.String(), r) }
	return api
}

func npmPlace(m *mirror) string { return "//" + m.url.Host + m.url.EscapedPath() }

func (o owner) npmrc() (npmrc, error) {
	variables := npmrc{}
	// Beneath `npm run`, these variables repeat the project's .npmrc, which a run can write.
	if os.Getenv("npm_execpath") == "" {
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			if key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_"); ok && value != "" {
				if strings.HasPrefix(key, "//") {
					key = name[len("npm_config_"):]
				}
				variables[key] = value
			}
		}
	}
	file, err := o.ini(ini.LoadOptions{KeyValueDelimiters: "="},
		"/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", variables["globalconfig"],
		o.config("pnpm", "rc"), cmp.Or(variables["userconfig"], filepath.Join(o.home, ".npmrc")))
	if err != nil {
		return nil, err
	}
	rc := npmrc{"registry": npmRegistry}
	for key, value := range file.Section("").KeysHash() {
		rc[expand(key, "")] = expand(value, "")
	}
	maps.Copy(rc, variables)
	return rc, nil
}

// login returns the credentials for a registry: its own, or the nearest above it on its host.
func (rc npmrc) login(place string) login {
	for ; len(place) > len("//"); place = place[:strings.LastIndex(place[:len(place)-1], "/")+1] {
		get := func(name string) string { return cmp.Or(rc[place+":"+name], rc[place[:len(place)-1]+":"+name]) }
		if token := get("_authToken"); token != "" {
			return login{secret: token}
		}
		if pair, err := base64.StdEncoding.DecodeString(get("_auth")); err == nil && len(pair) > 0 {
			user, password, _ := strings.Cut(string(pair), ":")
			return basicLogin(user, password)
		}
		if password, err := base64.StdEncoding.DecodeString(get("_password")); err == nil && len(password) > 0 {
			return basicLogin(get("username"), string(password))
		}
	}
	return login{}
}
