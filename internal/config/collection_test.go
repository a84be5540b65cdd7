package config_test

import (
	"fmt"
	"strings"
	"testing"

	"porta/internal/config"
)

func TestCollectionDefaultsAndFaults(t *testing.T) {
	for toml, want := range map[string]string{
		"":                                       "365d 30d",
		"expires = '8d'":                         "8d 2d",
		"expires = 'none'":                       "none none",
		"warn = 'none'":                          "365d none",
		"canaries = ['secret']":                  "porta.toml:2: collections.a.canaries[1]: a canary needs at least 8",
		"[profiles.p]\ncollections = ['b']":      "porta.toml:3: profiles.p.collections[1]: there is no [collections.b]",
		"[tools.search]\ncommand = ['/bin/cat']": "this name is porta's own",
	} {
		cfg, err := config.Parse([]byte("[collections.a]\n"+toml), config.Place{Root: "/workspace", Base: "/workspace", Home: "/home"})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(cfg.Collections["a"].Expires, cfg.Collections["a"].Warn)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", toml, got, want)
		}
	}
}

func TestAnOwnToolCalledSearchIsLikeAnyOther(t *testing.T) {
	for tool, asks := range map[string]bool{"[collections.a]": false, "[tools.search]\ncommand = ['/bin/cat']": true} {
		cfg, err := config.Parse([]byte("[profiles.p]\ntools = ['search']\n"+tool), config.Place{Root: "/workspace"})
		if err != nil || cfg.Profiles["p"].Asks != asks {
			t.Errorf("with %q the profile should ask: %t (%v)", tool, asks, err)
		}
	}
}
