package mirror

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/outside"
)

// origin is the remote's name in the mirror.
const origin = "origin"

// connection returns the settings by which the owner's git reaches address, and no others.
func connection(reach outside.Reach, pins gitrepo.Pins, remote gitrepo.Remote, address gitrepo.URL) (gitrepo.Config, error) {
	owners, err := pins.Repo.Global()
	if err != nil {
		return nil, err
	}
	for _, entry := range pins.Local {
		// A submodule may be on another host, so of its parent's settings it gets those bound to a URL.
		if _, scope, _ := entry.Key.Split(); remote.GitDir == pins.Repo.CommonDir || strings.Contains(scope, "://") {
			owners = append(owners, entry)
		}
	}

	config := gitrepo.Config{
		{Key: "remote." + origin + ".url", Value: address.Real},
		{Key: "http.lowspeedlimit", Value: "1"},
		{Key: "http.lowspeedtime", Value: "600"},
	}
	if _, local := localPath(address.Real); local {
		// The other repository and its hooks get the owner's configuration, which porta's git goes without.
		const restored = "env -u GIT_CONFIG_GLOBAL -u GIT_CONFIG_NOSYSTEM git "
		config = append(config,
			gitrepo.Entry{Key: "remote." + origin + ".uploadpack", Value: restored + "upload-pack"},
			gitrepo.Entry{Key: "remote." + origin + ".receivepack", Value: restored + "receive-pack"})
	}
	for _, entry := range owners {
		section, scope, name := entry.Key.Split()
		switch {
		case section == "remote" && scope == remote.Name && slices.Contains([]string{"proxy", "proxyauthmethod", "uploadpack", "receivepack", "lfsurl", "lfspushurl"}, name):
			entry.Key = gitrepo.Key("remote." + origin + "." + name)
		case section == "lfs" && slices.Contains([]string{"url", "pushurl", "access"}, name):
		case slices.Contains([]string{"http", "credential", "ssh"}, section), entry.Key == "core.sshcommand", entry.Key == "core.askpass":
		default:
			continue
		}
		if slices.Contains([]string{"helper", "askpass", "sshcommand", "uploadpack", "receivepack"}, name) {
			if err := outside.CheckCommand(reach, section+"."+name, strings.TrimPrefix(entry.Value, "!")); err != nil {
				return nil, err
			}
		}
		config = append(config, entry)
	}
	for _, variable := range []string{"GIT_ASKPASS", "GIT_SSH", "GIT_SSH_COMMAND"} {
		if err := outside.CheckCommand(reach, variable, os.Getenv(variable)); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// fixed is how git behaves in a mirror, whatever the owner's habits.
func fixed() gitrepo.Config {
	return gitrepo.Config{
		{Key: "core.hookspath", Value: os.DevNull},
		{Key: "core.attributesfile", Value: os.DevNull},
		{Key: "core.quotepath", Value: "false"},
		{Key: "core.bigfilethreshold", Value: "1024g"}, // Or a larger file would slip past maxFile.
		{Key: "fetch.unpacklimit", Value: "1"},         // A pack arrives whole or not at all.
		{Key: "gc.autodetach", Value: "false"},
		{Key: "maintenance.autodetach", Value: "false"},
		{Key: "gc.pruneexpire", Value: "never"}, // A Stage may rest on anything here.
		{Key: "uploadpack.allowfilter", Value: "true"},
		{Key: "lfs.locksverify", Value: "false"},
		{Key: "lfs.transfer.maxretries", Value: "2"},
	}
}

// environment gives git config as its only settings. A command line would show them to every user.
func environment(config gitrepo.Config) []string {
	env := []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
		"GIT_CONFIG_COUNT=" + strconv.Itoa(len(config)),
	}
	for i, entry := range config {
		n := strconv.Itoa(i)
		env = append(env, "GIT_CONFIG_KEY_"+n+"="+string(entry.Key), "GIT_CONFIG_VALUE_"+n+"="+entry.Value)
	}
	return env
}

// localPath returns the folder that address names, if it is on this machine.
func localPath(address string) (path string, ok bool) {
	rest, ok := strings.CutPrefix(address, "file://")
	if !ok {
		return address, filepath.IsAbs(address)
	}
	_, path, _ = strings.Cut(rest, "/")
	if decoded, err := url.PathUnescape(path); err == nil {
		path = decoded
	}
	return "/" + path, true
}
