package gitrepo

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A run can write a config file of MaxConfig bytes. With work that grew as its square, these would outlast the tests' timeout.

func TestPublicTakesALongValue(t *testing.T) {
	long := strings.Repeat("://", MaxConfig/4)
	if Public(long+"user:password@host") != long+"host" {
		t.Error("the credentials, and only they, should be gone")
	}
}

func TestDiffTakesAKeyWithManyValues(t *testing.T) {
	before := slices.Repeat(Config{{"a.b", "1"}}, MaxConfig/16)
	if edits := Diff(before, append(slices.Clone(before), Entry{"a.b", "2"})); len(edits) != 1 || len(edits[0].New) != len(before)+1 {
		t.Errorf("got %d edits, want the one", len(edits))
	}
}

func TestManyUnapprovedRemotesAreAllLeftOut(t *testing.T) {
	config := Config{{"remote.origin.url", "/approved"}}
	for i := range MaxConfig / 32 {
		url := "/" + strconv.Itoa(i)
		config = append(config, Entry{"remote.a.url", url}, Entry{Unapproved, url})
	}
	if remotes := remotesOf(Repo{}, config); len(remotes) != 1 || remotes[0].Name != "origin" {
		t.Errorf("got %d remotes, want origin alone", len(remotes))
	}
}

func TestManyRemotesAndSubmodulesAreAllPinned(t *testing.T) {
	const many = 50_000
	var config Config
	for i := range many {
		name := strconv.Itoa(i)
		config = append(config, Entry{Key("remote." + name + ".url"), "/r"}, Entry{Key("submodule." + name + ".url"), "/s"})
	}
	root := t.TempDir()
	t.Setenv("HOME", root)
	t.Setenv("XDG_CONFIG_HOME", root)
	if err := os.WriteFile(root+"/config", config.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	pins := Pins{Repo: Repo{Root: root, GitDir: root, CommonDir: root}}
	if err := pins.read(false); err != nil || len(pins.Remotes) != 2*many {
		t.Errorf("got %d remotes: %v", len(pins.Remotes), err)
	}
}
